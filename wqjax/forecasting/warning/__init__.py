"""Limits, and the chance that water breaks them."""
