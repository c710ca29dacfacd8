"""The reports' figures, as Plotly figures from result tables. docs/python.md lists what each one takes."""

from wqjax.plots import estimates, indices, scores, series, training
from wqjax.plots.style import as_plotly

against_observed = as_plotly(estimates.against_observed)
calibration = as_plotly(scores.calibration)
classes = as_plotly(indices.classes)
confusion = as_plotly(estimates.confusion)
forecast = as_plotly(series.forecast)
gates = as_plotly(training.gates)
importance = as_plotly(training.importance)
loss_curves = as_plotly(training.loss_curves)
ranking = as_plotly(scores.ranking)
sensitivity = as_plotly(estimates.sensitivity)
skill = as_plotly(scores.skill)
skill_by_lead = as_plotly(scores.skill_by_lead)
skill_by_station = as_plotly(scores.skill_by_station)

__all__ = [
    "against_observed",
    "calibration",
    "classes",
    "confusion",
    "forecast",
    "gates",
    "importance",
    "loss_curves",
    "ranking",
    "sensitivity",
    "skill",
    "skill_by_lead",
    "skill_by_station",
]
