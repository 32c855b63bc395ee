"""Erasure, retention, author exports and the removal of batches."""
