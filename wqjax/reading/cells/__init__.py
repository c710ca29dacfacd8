"""What a cell says: a number, a date, a time of day, a flag."""
