# 32 trials that train as one batch, in one compiled program.
# wqjax train configs/sweep.yaml data=FILE --out DIR
training: {members: 1}
grid:
  training.learning_rate: [0.0003, 0.001, 0.003, 0.01]
  training.weight_decay: [0, 0.1, 0.3, 1]
  training.dropout: [0, 0.3]
