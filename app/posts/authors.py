"""Author identity: which posts belong to one author, and which are versions of one post.

An author exists within one source. Names change and are shared, so `author_id` decides wherever a post has one. A post
without `author_id` belongs to the author who uses its name, unless several ids use that name. A placeholder for a
missing value, such as `N/A`, identifies nobody.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, false, func, or_, select
from sqlalchemy.orm import Session

from app.core.column_types import Unindexed
from app.core.errors import AppError, ConflictError, NotFoundError
from app.parsers.fields import NULL_MARKERS
from app.posts.models import Post
from app.posts.queries import get_post

MAX_AUTHOR_MATCHES = 100
_MAX_LISTED_CASES = 10


@dataclass(frozen=True, slots=True)
class Author:
    source: str
    name: str | None = None
    id: str | None = None


@dataclass(frozen=True, slots=True)
class AuthorData:
    author: Author
    names: list[str]
    posts: list[int]


def get_post_author(post: Post) -> Author | None:
    """Return the author that `post` names, or None if it names nobody."""
    name, author_id = _drop_placeholder(post.author), _drop_placeholder(post.author_id)
    return Author(post.source, name, author_id) if name or author_id else None


def get_author_key(post: Post) -> tuple[str, str, str] | None:
    """Return a hashable key that two authors never share, or None if `post` names nobody.

    It needs no query, so it does not link an author's posts that have `author_id` with those that lack it.
    """
    match get_post_author(post):
        case Author(source, _, str(author_id)):
            return source, "id", author_id
        case Author(source, str(name)):
            return source, "name", name
    return None


def build_same_author_filters(db: Session, post: Post) -> list[ColumnElement[bool]]:
    """Return disjoint conditions on Post that together match the posts of `post`'s author: none if it names nobody.

    Each is served by an index in POSTED_AT order, so a query for the latest posts should run once per condition.
    """
    author = get_post_author(post)
    if author is None:
        return []
    if author.name and not author.id:
        author_ids = _list_ids_using_name(db, author.source, author.name)
        if len(author_ids) != 1:
            return [_build_name_only_filter(author.source, author.name)]
        author = Author(author.source, author.name, author_ids[0])
    return _build_author_filters(db, author, _list_author_names(db, author))


def build_same_author_filter(db: Session, post: Post) -> ColumnElement[bool]:
    """Return `build_same_author_filters` as one condition."""
    return or_(false(), *build_same_author_filters(db, post))


def get_author_data(db: Session, author: Author) -> AuthorData:
    """Return the names and post ids of `author`. Raises ConflictError if a name without an id is ambiguous."""
    name, author_id = _drop_placeholder(author.name), _drop_placeholder(author.id)
    if not (name or author_id):
        raise AppError("Give the author's name or id. A placeholder for a missing value, such as N/A, is neither.")
    if name and not author_id:
        author_ids = _list_ids_using_name(db, author.source, name)
        if len(author_ids) > 1:
            raise ConflictError(
                f"{len(author_ids):,} authors of this source have that name. Give the author's id as well."
            )
        author_id = next(iter(author_ids), None)
    author = Author(author.source, name, author_id)
    names = _list_author_names(db, author)
    post_ids = [
        post_id
        for condition in _build_author_filters(db, author, names)
        for post_id in db.scalars(select(Post.id).where(condition))
    ]
    if not post_ids:
        raise NotFoundError("Nothing is held on this author. The source and the name must match exactly.")
    return AuthorData(author, names, sorted(post_ids))


def find_authors(db: Session, query: str) -> list[tuple[Author, int]]:
    """Return the authors on any source whose name, in any case, or id is `query`, with their post counts."""
    name = query.strip().removeprefix("@")
    # SQLite's lower() changes only ASCII letters, so other letters need each casing spelled out.
    casings = {name, name.lower(), name.title(), name.upper()}
    spellings = [func.lower(prefix + casing) for casing in casings for prefix in ("", "@")]
    stored_names = db.scalars(select(Post.author).where(func.lower(Post.author).in_(spellings)).distinct()).all()
    author_columns = (Post.source, Post.author, Post.author_id)
    rows = db.execute(
        select(*author_columns, func.count())
        .where(Post.author.in_(stored_names) | (Post.author_id == query.strip()))
        .group_by(*author_columns)
        .order_by(func.count().desc(), *author_columns)
        .limit(MAX_AUTHOR_MATCHES)
    )
    return [(Author(source, stored_name, author_id), count) for source, stored_name, author_id, count in rows]


def list_post_version_ids(db: Session, post_id: int) -> list[int]:
    """Return the ids of a post and its edits. Files can reuse ids, so another author's post is never a version."""
    post = get_post(db, post_id)
    if post.external_id is None:
        return [post.id]
    is_same_author = Unindexed(Post.author).is_not_distinct_from(post.author)
    if author_id := _drop_placeholder(post.author_id):
        is_same_author = (Unindexed(Post.author_id) == author_id) | (is_same_author & _build_missing_id_filter())
    versions = select(Post.id).filter_by(source=post.source, external_id=post.external_id)
    return list(db.scalars(versions.where(is_same_author).order_by(Post.id)))


def get_post_id_by_external_id(db: Session, source: str, external_id: str) -> int:
    """Return the id of the latest version of the post that `source` calls `external_id`."""
    post_ids = db.scalars(select(Post.id).filter_by(source=source, external_id=external_id).order_by(Post.id)).all()
    if not post_ids:
        raise NotFoundError("This source has no post with that id.")
    if len(list_post_version_ids(db, post_ids[-1])) < len(post_ids):
        listed_cases = ", ".join(map(str, post_ids[:_MAX_LISTED_CASES]))
        raise ConflictError(f"Posts by different authors have that id: cases {listed_cases}.")
    return post_ids[-1]


def _drop_placeholder(value: str | None) -> str | None:
    return None if value in NULL_MARKERS else value


def _list_ids_using_name(db: Session, source: str, name: str) -> list[str]:
    author_ids = db.scalars(select(Post.author_id).filter_by(source=source, author=name).distinct())
    return sorted(filter(None, map(_drop_placeholder, author_ids)))


def _list_author_names(db: Session, author: Author) -> list[str]:
    if author.id is None:
        return [author.name] if author.name else []
    names = db.scalars(select(Post.author).filter_by(source=author.source, author_id=author.id).distinct())
    return sorted(filter(None, map(_drop_placeholder, names)))


def _build_author_filters(db: Session, author: Author, names: list[str]) -> list[ColumnElement[bool]]:
    filters = [(Post.source == author.source) & (Post.author_id == author.id)] if author.id else []
    unshared_names = [name for name in names if len(_list_ids_using_name(db, author.source, name)) <= 1]
    return filters + [_build_name_only_filter(author.source, name) for name in unshared_names]


def _build_name_only_filter(source: str, name: str) -> ColumnElement[bool]:
    return (Post.source == source) & (Post.author == name) & _build_missing_id_filter()


def _build_missing_id_filter() -> ColumnElement[bool]:
    return func.coalesce(Post.author_id, "").in_(sorted(NULL_MARKERS))
