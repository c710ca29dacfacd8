# The estimators of the index against the paper's forest, a tuned one and XGBoost, on three splits each.
# wqjax benchmark FILES --index --config configs/index-suite.yaml test_from=2014-01-01 --out DIR
inputs: [conductivity, salinity, turbidity, total-solids, NO3-N, chloride, PO4-P, As, Cr, Zn, Fe, E.coli, faecal-coliforms]
skip_absent_inputs: true
models: [blend, multitask, xgboost, tuned-forest, random-forest, smote-forest]
studies:
  laboratory: {}
  with probe: {probe: [DO, DO-sat, pH, temperature, month]}
  each sample alone: {history: false}
