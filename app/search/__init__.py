"""Full-text search over posts."""
