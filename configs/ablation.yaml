# One change to the default at a time, on earlier cuts, so that what it supports owes nothing to the test periods.
# wqjax benchmark TASKS --config configs/ablation.yaml --out DIR
earlier: true
network: {pretrained: true, tied: true}  # for each model that can, so that the first is the default as shipped
models:
  - {name: default}
  - {name: no linear forecast, inputs.features: ["-linear_*"]}
  - {name: no pre-training, network.pretrained: false}
  - {name: "no pre-training, three curves", network.pretrained: false, network.head: curves}
  - {name: no sharing, model: "none:mlp", training.dropout: 0}
  - {name: not held to the prior, training.prior_strength: 0}
  - {name: no refit, training.refit: false}
  - {name: no shrinking, shrink: false}
  - {name: one member, training.members: 1}
