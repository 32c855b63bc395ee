"""Text in, verdict out. No database and no web."""
