"""Opening, grouping, filtering and displaying cases."""
