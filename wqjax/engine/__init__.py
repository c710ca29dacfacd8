"""Trains many members of any network at once, on every device, with checkpoints."""
