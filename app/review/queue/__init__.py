"""The queue listing and its counts."""
