"""Which user is reviewing which case."""
