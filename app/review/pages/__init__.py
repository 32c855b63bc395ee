"""Review pages that belong to no single subpackage, and the helpers that all review pages share."""
