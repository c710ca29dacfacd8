# weighting.yaml with a sixth of the epochs, and two runs in place of ten.
extends: weighting.yaml
presets:
  alone: {seeds: 2, training: {epochs: 10}}
  all: {seeds: 2, training: {epochs: 10}}
  selected: {seeds: 2, training: {epochs: 10}}
