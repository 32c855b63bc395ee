"""Request and response bodies of the privacy pages and API."""

from typing import Annotated

from pydantic import BaseModel, Field

from app.core.fields import BlankAsNone, CleanText
from app.posts.authors import Author
from app.privacy.residual_data import ResidualDataStatus
from app.privacy.retention import MAX_RETENTION_DAYS

IdentifierText = Annotated[CleanText, Field(min_length=1, max_length=2000)]
RetentionDays = BlankAsNone[Annotated[int, Field(ge=1, le=MAX_RETENTION_DAYS)]]


class PostSelector(BaseModel):
    source: IdentifierText
    id: IdentifierText = Field(description="The source's own id.")


class AuthorSelector(BaseModel):
    source: IdentifierText
    author: BlankAsNone[IdentifierText] = None
    author_id: BlankAsNone[IdentifierText] = Field(None, description="Needed where several authors have the same name.")

    def to_author(self) -> Author:
        return Author(self.source, self.author, self.author_id)


class AuthorErasureRequest(AuthorSelector):
    allow_no_posts: bool = Field(False, description="Record the erasure even if no post of this author is stored.")


class RetentionPeriods(BaseModel):
    cleared_days: RetentionDays = Field(description="Null keeps cleared posts for ever.")
    decided_days: RetentionDays = Field(description="Null keeps decided posts for ever.")


class ErasureResponse(BaseModel):
    erased: int = Field(description="The number of posts, counting each version.")
    uploads_discarded: int = Field(description="The number of unstarted uploads that held erased posts.")
    traces: ResidualDataStatus = Field(description="What the database's files may still hold. See `message`.")
    message: str
