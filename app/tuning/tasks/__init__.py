"""Background work of the tuning package, and reads that need several transactions."""
