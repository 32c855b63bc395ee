"""Cases, the queue, claims and decisions."""
