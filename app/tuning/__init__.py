"""Adapts the model to one community: thresholds, refits on its decisions, and rescreening."""
