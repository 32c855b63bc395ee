"""Sample posts and accounts for trying the app."""
