"""Experiments: many models, seeds and grid points, backtested alike and ranked."""
