# How the comprehensive-weighting paper cleans, trains and tests. The network is its 4 x 56 LSTM.
step: 4h
horizon: 1
shrink: false
inputs: {window: 30, scaling: minmax, outlier_deviations: 3, interpolate: true}
network: {width: 56, depth: 4, tower_dropout: true}
training:
  members: 1
  epochs: 60
  batch: 32
  loss: mse
  learning_rate: 0.001
  weight_decay: 0
  dropout: 0.2
  averaging: 0
  max_gradient_norm: null
  validation: 0
  patience: null
  refit: false
