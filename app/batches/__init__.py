"""Uploaded files and their import."""
