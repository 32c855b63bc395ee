"""Explains a verdict: highlights, a built-in summary and a language model's narrative. No database, no web."""
