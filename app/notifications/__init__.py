"""Outgoing webhooks and alerts."""
