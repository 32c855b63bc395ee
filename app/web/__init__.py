"""Infrastructure that all pages and API routes share."""
