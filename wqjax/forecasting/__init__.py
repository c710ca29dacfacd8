"""Forecasts, backtests and experiments, for any model."""
