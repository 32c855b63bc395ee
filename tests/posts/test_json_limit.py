import json

from hypothesis import given
from hypothesis import strategies as st

from app.posts.json_limit import JsonValueCounter


@given(st.lists(st.text('\\",[{a'), min_size=1), st.integers(1, 7))
def test_count_ignores_string_contents_and_chunk_boundaries(strings, chunk_size):
    document, counter = json.dumps(strings).encode(), JsonValueCounter()
    for start in range(0, len(document), chunk_size):
        counter.add_chunk(document[start : start + chunk_size], max_count=1000)
    assert counter.count == 2 * len(strings)
