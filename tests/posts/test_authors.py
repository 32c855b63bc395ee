import pytest
from sqlalchemy import select

from app.core.errors import AppError, ConflictError
from app.posts.authors import Author, build_same_author_filter, get_author_data, get_author_key, list_post_version_ids
from app.posts.models import Post
from testkit.posts import make_post


def list_same_author_post_ids(db, post_id):
    return db.scalars(
        select(Post.id).where(build_same_author_filter(db, db.get(Post, post_id))).order_by(Post.id)
    ).all()


def test_authors_with_same_name_and_different_ids_are_distinct(db):
    post_ids = [make_post(db, author="Alex", author_id=author_id) for author_id in ("1", "2", None)]
    assert [list_same_author_post_ids(db, post_id) for post_id in post_ids] == [[post_id] for post_id in post_ids]
    assert len({get_author_key(db.get(Post, post_id)) for post_id in post_ids}) == 3
    with pytest.raises(ConflictError):
        get_author_data(db, Author("api", "Alex"))


def test_author_includes_earlier_names_and_posts_without_id(db):
    identities = [("Alex", "1"), ("Sasha", "1"), ("Alex", None)]
    post_ids = [make_post(db, author=name, author_id=author_id) for name, author_id in identities]
    make_post(db, author="Alex", author_id="1", source="chat")
    assert [list_same_author_post_ids(db, post_id) for post_id in post_ids] == [post_ids] * 3
    assert get_author_data(db, Author("api", "Sasha")).posts == post_ids


@pytest.mark.parametrize("placeholder", ["\\N", "N/A", "[deleted]"])
def test_placeholder_identifies_no_author(db, placeholder):
    post_id, _ = (make_post(db, author=placeholder, author_id=placeholder) for _ in range(2))
    assert list_same_author_post_ids(db, post_id) == []
    assert get_author_key(db.get(Post, post_id)) is None
    with pytest.raises(AppError, match="placeholder"):
        get_author_data(db, Author("api", placeholder))


def test_post_with_same_id_and_name_but_other_author_id_is_not_a_version(db):
    make_post(db, "First", id="7", author="Alex", author_id="1")
    post_id = make_post(db, "Second", id="7", author="Alex", author_id="2")
    assert list_post_version_ids(db, post_id) == [post_id]
    assert db.get(Post, post_id).edits_id is None
