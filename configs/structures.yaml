# Every sharing structure and every tower, with wqjax's default scaling and loss.
# None starts from the prior or ties its weights, since some cannot.
# wqjax train configs/structures.yaml data=FILE --out DIR
training: {members: 2}
models:
  - none:mlp
  - hard:mlp
  - soft:mlp
  - gate:mlp
  - gated-hidden:mlp
  - gated-hidden:lstm
  - gated-hidden:gru
  - gated-hidden:cnn
  - gated-hidden:attention
