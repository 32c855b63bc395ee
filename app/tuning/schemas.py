"""Input and row types of the tuning package."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from app.core.fields import BlankAsNone, CleanText
from app.core.pagination import MAX_ID


class RescreenFilter(BaseModel):
    """A blank field matches every post. The dates are those of posting."""

    since: CleanText = Field("", max_length=100)
    until: CleanText = Field("", max_length=100)
    source: CleanText = Field("", max_length=1000)
    batch: BlankAsNone[Annotated[int, Field(ge=1, le=MAX_ID)]] = None


class TrainingDecision(NamedTuple):
    decision_id: int
    group_id: int  # Shared by near-duplicate posts.
    text: str
    label: str
    flag: str | None
    action: str
