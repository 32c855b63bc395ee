"""Users, roles, authentication and API tokens."""
