# One change to the default at a time, on earlier cuts, so that what it supports owes nothing to the test periods.
# wqjax benchmark TASKS --config configs/ablation.yaml --out DIR
earlier: true
network: {pretrained: true, tied: true}  # for each model that can, so that the first is the default as shipped
models:
  - {name: default}
  - {name: "sharing: none", model: "none:mlp"}
  - {name: "sharing: hard", model: "hard:mlp"}
  - {name: "sharing: soft", model: "soft:mlp"}
  - {name: "sharing: gate", model: "gate:mlp"}
  - {name: untied weights, network.tied: false}
  - {name: no pre-training, network.pretrained: false}
  - {name: "no local scaling, summaries or guides", inputs.scaling: standard}
  - {name: no refit, training.refit: false}
  - {name: no shrinking, shrink: false}
  - {name: one member, training.members: 1}
  - {name: bfloat16, training.precision: bfloat16}
