# The multi-task network of Wu et al. (2022), as published: wqjax backtest FILE --config configs/paper.yaml
extends: presets/multi-task-protocol.yaml
model: gated-hidden:mlp
network:
  final_relu: true
  towers: {pH: {depth: 3}, DO: {depth: 3}, CODMn: {depth: 2}, NH3-N: {depth: 2}}
