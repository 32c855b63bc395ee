import pytest

from app.explainer.masking import MaskedText, mask_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("thanks @sam_99.", "thanks [handle]."),
        ("cc @sam@example.social and @jo.bsky.social", "cc [handle] and [handle]"),
        ("ask u/sam-99 or /u/jo or <@!1234>", "ask [handle] or [handle] or [handle]"),
        ("add sam#1234", "add [handle]"),
        ("mail sam.o'neil+x@mail.example.org, please", "mail [email], please"),
        ("écris à zoé@exemple.fr", "écris à [email]"),
        ("call +44 20 7946 0958 now", "call [phone] now"),
        ("(202) 555-0143 or 202.555.0143 or 5550143", "[phone] or [phone] or [phone]"),
        ("see https://example.org/@sam?x=1 or example.com/sam", "see [link] or [link]"),
    ],
)
def test_mask_text_replaces_identifiers(text, expected):
    assert mask_text(text) == expected


@pytest.mark.parametrize("text", ["I am 17 and slept 3-4 hours", "since 2026-03-04", "meet @ 5, you/me", "$1,200.50"])
def test_mask_text_keeps_ordinary_numbers_and_symbols(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(("start", "end", "expected"), [(9, 25, "[phone] tonight"), (0, 8, "call [phone]")])
def test_get_slice_masks_partial_identifier(start, end, expected):
    assert MaskedText("call 202 555 0143 tonight").get_slice(start, end) == expected


@pytest.mark.parametrize("unit", ["a", "a.", "a-", "1x", "'", "a "])
def test_mask_text_keeps_long_repeated_pattern(unit):
    assert mask_text(unit * 50_000) == unit * 50_000
