"""From the readings of every sheet to one tidy table."""
