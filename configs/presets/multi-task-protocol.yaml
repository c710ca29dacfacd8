# How Wu et al. (2022) train and test every model. They state no scaling and no widths.
horizon: 1
shrink: false
inputs: {window: 10, scaling: none, remove_faults: false}
network: {width: 32, tied: false, pretrained: false}
training:
  members: 1
  epochs: 100
  batch: 5
  batch_of: times
  loss: rmse
  learning_rate: 0.001
  weight_decay: 0
  dropout: 0
  averaging: 0
  max_gradient_norm: null
  validation: 0.25  # of the rows before the test fifth, which makes 60/20/20
  patience: null
  refit: false
