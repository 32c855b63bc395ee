"""Counters by day and month, for the dashboard and the period report."""
