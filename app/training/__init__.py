"""Trains, calibrates, converts and evaluates models. No database and no web."""
