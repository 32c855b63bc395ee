"""Follow-ups of confirmed suicide risks, threats and victim reports."""
