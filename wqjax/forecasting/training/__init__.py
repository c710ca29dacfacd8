"""From settings and examples to trained ensembles of networks."""
