import pytest

from app.core.durations import format_duration
from app.web.templating import format_percent


@pytest.mark.parametrize("path", ["/queue", "/docs"])
def test_page_has_strict_csp_and_is_not_cached(create_session_client, path):
    headers = create_session_client("moderator").get(path).headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("seconds", "expected"), [(-1, "0 s"), (59, "59 s"), (5400, "90 min"), (7200, "2 h"), (200_000, "2 days")]
)
def test_format_duration_picks_unit(seconds, expected):
    assert format_duration(seconds) == expected


@pytest.mark.parametrize(("fraction", "expected"), [(0.314, "31%"), (0.9999, "99%"), (1, "100%")])
def test_format_percent_never_rounds_up_to_100(fraction, expected):
    assert format_percent(fraction) == expected
