"""The dashboard and the author timeline."""
