"""What past errors teach about a model's quantiles."""
