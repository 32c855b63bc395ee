"""Decisions, bulk decisions, second reviews, escalation and undo."""
