# Tables 5 and 6 of the comprehensive-weighting paper, and whether its choice of inputs helps.
# Other data: wqjax train configs/weighting.yaml data=FILE --out DIR
data: ../shared/data/zhakou-2020.csv
step: 4h
horizon: 1
test_share: 0.1
presets:
  alone: {extends: presets/weighting-protocol.yaml, seeds: 10, model: lstm}
  all: {extends: presets/weighting-protocol.yaml, seeds: 10, model: lstm, inputs: {past: all}}
  selected: {extends: presets/weighting-protocol.yaml, seeds: 10, model: lstm, inputs: {select: {}}}
  default: {inputs.past: all, network: {pretrained: true, tied: true}}  # as shipped, though the LSTMs have neither
studies:
  DO:  # Tables 5 and 6
    targets: DO
    models:
      - name: SVR
        model: svr
        preset: selected
        seeds: 1
        folds: 2
        grid: {baseline.C: [0.1, 1, 10], baseline.epsilon: [0.01, 0.1]}
        published: {DO: {r2: 0.82, mse: 4.816, rmse: 2.195, nse: 0.823}}
      - name: MLP
        model: sklearn-mlp
        preset: selected
        folds: 2
        grid: {baseline.alpha: [0.001, 0.1]}
        published: {DO: {r2: 0.775, mse: 6.128, rmse: 2.473, nse: 0.775}}
      - name: RF
        model: random-forest
        preset: selected
        folds: 2
        grid: {baseline.min_samples_leaf: [2, 10]}
        published: {DO: {r2: 0.72, mse: 7.613, rmse: 2.759, nse: 0.72}}
      - name: XGBoost
        model: xgboost
        preset: selected
        folds: 2
        grid: {baseline.max_depth: [3, 6]}
        published: {DO: {r2: 0.69, mse: 8.403, rmse: 2.899, nse: 0.691}}
      - name: LSTM
        preset: selected
        folds: 2
        grid: {training.learning_rate: [0.001, 0.003]}
        published: {DO: {r2: 0.882, mse: 3.361, rmse: 1.827, nse: 0.877}}
      - {name: LSTM on all inputs, preset: all}
      - {name: LSTM on its own history, preset: alone}
      - {name: wqjax default, preset: default}
  NH3-N:  # Table 6
    targets: NH3-N
    models:
      - name: LSTM
        preset: selected
        published: {NH3-N: {r2: 0.83, mse: 5.614, rmse: 2.33, nse: 0.829}}
      - {name: LSTM on all inputs, preset: all}
      - {name: LSTM on its own history, preset: alone}
      - {name: wqjax default, preset: default}
  TN:  # Table 6
    targets: TN
    models:
      - name: LSTM
        preset: selected
        published: {TN: {r2: 0.745, mse: 5.747, rmse: 2.352, nse: 0.745}}
      - {name: LSTM on all inputs, preset: all}
      - {name: LSTM on its own history, preset: alone}
      - {name: wqjax default, preset: default}
  TP:  # Table 6
    targets: TP
    models:
      - name: LSTM
        preset: selected
        published: {TP: {r2: 0.773, mse: 5.683, rmse: 2.332, nse: 0.763}}
      - {name: LSTM on all inputs, preset: all}
      - {name: LSTM on its own history, preset: alone}
      - {name: wqjax default, preset: default}
