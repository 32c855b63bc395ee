"""Settings that admins change in the app."""
