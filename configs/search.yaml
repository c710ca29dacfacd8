# The ranges of sweep.yaml, searched adaptively.
# wqjax train configs/search.yaml data=FILE --out DIR
training: {members: 1}
search:
  training.learning_rate: {low: 0.0003, high: 0.01, log: true}
  training.weight_decay: {low: 0, high: 1}
  training.dropout: {low: 0, high: 0.3}
