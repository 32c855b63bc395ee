"""Privacy work that opens its own transactions."""
