# multi-task.yaml with a tenth of the epochs and half of the seeds.
extends: multi-task.yaml
seeds: 2
presets:
  protocol: {training: {epochs: 10}}
  paper: {training: {epochs: 10}}
