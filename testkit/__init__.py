"""Factories and load generators shared by tests/ and benchmarks/, so that neither imports the other."""
