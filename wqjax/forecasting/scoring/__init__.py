"""Forecasts beside what was observed, and their scores."""
