"""Estimates of the DOE index and its class from other variables."""
