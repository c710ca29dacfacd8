"""Experiments and benchmarks: many models, seeds and settings, tested alike, ranked and compared."""
