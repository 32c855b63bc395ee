"""Post storage, deduplication, author identity and erasure tombstones."""
