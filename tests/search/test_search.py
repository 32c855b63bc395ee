import random
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select, text

from app.core.errors import AppError
from app.posts.models import Post
from app.search.models import SEARCH_INDEX
from app.search.queries import build_index_match, fetch_first_matches
from app.search.service import index_post_texts
from app.search.tasks import scrub_search_index
from testkit.posts import make_post
from tests.support.cases import make_case, screen_post
from tests.support.queue import list_case_ids

TEXTS = {
    "tired": "I DON’T want to be here, so tired of it all",
    "cafe": "Meet me at the Café near the station: https://maps.example/x",
    "order": "Here I want to be",
    "chinese": "我今天很难过",
    "arabic": "أنا حزين اليوم 💔",
}


def search_posts(db, query, max_scanned_rows):
    statement = select(Post.id.label("key"), Post.id).order_by(Post.id)
    return [post_id for _, post_id in fetch_first_matches(db, statement, query, 50, max_scanned_rows)]


@pytest.mark.parametrize("max_scanned_rows", [0, 2, 100], ids=["index", "scan then index", "scan"])
def test_search_matches_words_phrases_and_prefixes_in_any_script(db, max_scanned_rows):
    names = {make_case(db, text, "clear"): name for name, text in TEXTS.items()}
    for query, expected in {
        "here want": {"tired", "order"},
        '"be here"': {"tired"},
        "“to be” don't": {"tired"},
        "dont": {"tired"},
        '"here be"': set(),
        "i-wan*": {"order"},
        "CAFE": {"cafe"},
        "maps.example": {"cafe"},
        "stat*": {"cafe"},
        '"want to': {"tired", "order"},
        "stat": set(),
        "here OR cafe": set(),
        "难过": {"chinese"},
        "过难": set(),
        "حزين": {"arabic"},
        "💔": {"arabic"},
    }.items():
        assert {names[id] for id in search_posts(db, query, max_scanned_rows)} == expected, query


def test_rescreened_post_is_found_once(db, moderator):
    post_id = make_case(db, "apples")
    screen_post(db, post_id)
    assert list_case_ids(db, moderator, status="any", q="apples") == [post_id]


def test_last_word_of_a_maximum_length_post_is_indexed(db, moderator):
    post_id = make_case(db, "x" * 3000 + " a" * 48_000 + " apples")
    assert list_case_ids(db, moderator, q="apples") == [post_id]
    assert list_case_ids(db, moderator, q="x" * 300) == [post_id]


@pytest.mark.parametrize(("query", "message"), [("?!", "at least one word"), ("a*", "3 letters"), ("a " * 33, "32")])
def test_invalid_query_is_rejected(database, query, message):
    with pytest.raises(AppError, match=message):
        build_index_match(Post.id, query)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.text(st.sampled_from("ab 1\"'*:&|!()<->^\\\0é") | st.characters(codec="utf-8"), min_size=1, max_size=30))
def test_any_text_is_found_by_searching_for_it(db, query):
    post_id = make_case(db, query.replace("\0", " "), "clear")
    with suppress(AppError):
        for max_scanned_rows in (0, 100):
            assert post_id in search_posts(db, query, max_scanned_rows)
    db.rollback()


def test_scrub_search_index_removes_the_words_of_deleted_posts(db, database, moderator):
    for number in range(5):
        make_case(db, f"apples {number}")
        db.commit()
    deleted_id = make_case(db, "zebracrossing apples")
    db.commit()
    db.execute(delete(Post).filter_by(id=deleted_id))
    db.commit()
    scrub_search_index()
    assert len(list_case_ids(db, moderator, q="apples")) == 5
    assert len(db.scalars(select(SEARCH_INDEX.c.rowid)).all()) == 5
    if database == "sqlite":
        assert not any(b"ebracross" in block for block in db.scalars(text("SELECT block FROM post_words_data")))


@pytest.mark.parametrize(("first", "last"), [(0x4E00, 0x9FFF), (0xAC00, 0xD7A3)], ids=["Chinese", "Korean"])
def test_post_over_the_tsvector_limit_is_screened_and_searchable(db, moderator, first, last):
    rng = random.Random(1)
    characters = [chr(rng.randint(first, last)) for _ in range(100_000)]
    if first == 0xAC00:  # Korean is written with spaces, and each syllable normalizes to up to nine bytes.
        characters[12::13] = " " * len(characters[12::13])
    post_text = "".join(characters)
    case_id = make_case(db, post_text)
    assert list_case_ids(db, moderator, q=post_text[:12]) == [case_id]


def test_rejected_index_row_does_not_abort_the_transaction(db, database):
    if database != "postgres":
        pytest.skip("Only Postgres can reject a row of the index.")
    post_id, missing_post_id = make_post(db), 999
    index_post_texts(db, {post_id: "apples", missing_post_id: "pears"})
    assert search_posts(db, "apples", 0) == [post_id]
