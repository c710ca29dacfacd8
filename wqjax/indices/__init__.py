"""Water quality indices, and the models that estimate them."""
