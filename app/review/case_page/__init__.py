"""The page of one case, which combines data from every other review package."""
