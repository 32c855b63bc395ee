"""Counts the values in a JSON document as it arrives, so that an oversized one is refused before it is parsed."""

_SLICE_BYTES = 65_536


class JsonValueCounter:
    """`count` is the number of commas, opening brackets and strings so far. It bounds the cost of parsing."""

    def __init__(self) -> None:
        self.count = 0
        self._is_in_string = False
        self._pending_backslash = b""

    def add_chunk(self, chunk: bytes, max_count: int) -> bool:
        """Count `chunk`. Return False as soon as `count` exceeds `max_count`."""
        for start in range(0, len(chunk), _SLICE_BYTES):
            self._add_slice(chunk[start : start + _SLICE_BYTES])
            if self.count > max_count:
                return False
        return True

    def _add_slice(self, data: bytes) -> None:
        unescaped = (self._pending_backslash + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._pending_backslash = b"\\" if unescaped.endswith(b"\\") else b""
        parts = unescaped.split(b'"')
        structure = b"".join(parts[self._is_in_string :: 2])
        quote_count = len(parts) - 1
        opened_string_count = (quote_count + (not self._is_in_string)) // 2
        self.count += opened_string_count + sum(map(structure.count, (b",", b"[", b"{")))
        self._is_in_string ^= quote_count % 2 == 1
