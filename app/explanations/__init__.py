"""Highlight and narrative jobs for stored screenings."""
