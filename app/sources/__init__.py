"""Incoming webhooks from Discourse and Mastodon."""
