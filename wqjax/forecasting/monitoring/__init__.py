"""The routine job: what was issued, how it came out, when to fit again, and what has changed."""
