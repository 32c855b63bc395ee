"""The filter that narrows a list of posts, or the cases that a moderator is served."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from sqlalchemy import ColumnElement, or_, true

from app.accounts.permissions import Actor
from app.classifier.labels import FLAGS, SUICIDE, Lane
from app.core.column_types import Unindexed
from app.core.fields import CleanText
from app.core.time_range import TimeRange, parse_time_range
from app.review.cases.ranking import get_lane_rank_range
from app.review.enums import CaseReason, CaseStatus
from app.review.models import Case, build_has_flag_filter
from app.search.queries import build_index_match

PositiveId = Annotated[int, Field(ge=1, le=2**63 - 1)]
FilterText = Annotated[CleanText, Field(max_length=500)]


class CaseFilter(BaseModel):
    """The fields are query parameters: declare it as `Annotated[CaseFilter, Query()]`. Blank values are ignored."""

    model_config = ConfigDict(frozen=True, validate_by_name=True)

    status: Literal["open", "decided", "cleared", "any"] = "open"
    q: FilterText | None = Field(None, description='Words that the text has; "an exact phrase"; or a stem*.')
    lane: Literal["urgent", "review", "unreadable"] | None = None
    flag: str | None = Field(
        None, description="The main flag, or one of the other flags.", json_schema_extra={"enum": [*FLAGS]}
    )
    reason: CaseReason | None = None
    live: bool | None = Field(None, description="False for posts that were over a week old on arrival.")
    escalated: bool | None = None
    held: bool | None = None
    batch: PositiveId | None = None
    source: FilterText | None = None
    author: FilterText | None = None
    author_id: FilterText | None = Field(None, description="The platform's id of the author.")
    since: FilterText | None = Field(None, alias="from", description="The day or time of posting.")
    until: FilterText | None = None
    similar: PositiveId | None = Field(None, description="A group of near-identical posts.")
    burst: PositiveId | None = Field(None, description="A group of posts by one author, close in time.")
    avoided: bool = Field(False, description="Include the categories that the caller has opted out of.")
    after: str | None = Field(None, pattern=r"^-?[0-9]{1,18}_[0-9]{1,18}$", description="A page's `next`.")

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if not isinstance(value, str) or value.strip()}

    @field_validator("flag")
    @classmethod
    def _validate_flag(cls, flag: str | None) -> str | None:
        if flag not in (*FLAGS, None):
            raise ValueError(f"must be one of {', '.join(FLAGS)}")
        return flag

    @property
    def time_range(self) -> TimeRange:
        return parse_time_range(self.since, self.until)

    @property
    def has_case_status(self) -> bool:
        """Whether `status` matches only posts that have a case."""
        return self.status in (CaseStatus.OPEN, CaseStatus.DECIDED)

    def get_active_params(self) -> dict[str, Any]:
        """Return the parameters that differ from their defaults, except the cursor `after`."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"after"})

    def to_query_string(self, **overrides: object) -> str:
        """Return the active parameters, URL-encoded. An override of None removes a parameter."""
        params = self.get_active_params() | overrides
        return urlencode({name: value for name, value in params.items() if value is not None})


def build_avoided_flags_filter(actor: Actor, case_filter: CaseFilter | None = None) -> ColumnElement[bool]:
    """Exclude the cases that `actor` opted out of (see `Case.is_avoided_by`), unless `case_filter` requests them."""
    avoided_flags = [flag for flag in actor.avoided_flags if not case_filter or flag != case_filter.flag]
    if not avoided_flags or (case_filter and case_filter.avoided):
        return true()
    is_allowed: ColumnElement[bool] = Case.flag.not_in(avoided_flags)
    if SUICIDE in avoided_flags:
        is_allowed &= ~build_has_flag_filter(SUICIDE)
    return or_(Case.flag.is_(None), is_allowed)


def build_case_only_conditions(case_filter: CaseFilter) -> list[ColumnElement[bool]]:
    """Return the conditions of `case_filter` on columns that a post without a case lacks."""
    values = {
        Case.lane: case_filter.lane,
        Case.reason: case_filter.reason,
        Case.live: case_filter.live,
        Case.similar_id: case_filter.similar,
        Case.burst_id: case_filter.burst,
    }
    conditions = [column == value for column, value in values.items() if value is not None]
    for column, is_set in ((Case.escalated_at, case_filter.escalated), (Case.held_at, case_filter.held)):
        if is_set is not None:
            conditions.append(column.is_not(None) if is_set else column.is_(None))
    if case_filter.flag:
        conditions.append(build_has_flag_filter(case_filter.flag))
    return conditions


def build_case_conditions(case_filter: CaseFilter) -> list[ColumnElement[bool]]:
    """Return every condition of `case_filter` except the search, which `fetch_first_matches` adds."""
    values = {
        Unindexed(Case.batch_id): case_filter.batch,  # With ix_cases_batch, SQLite would sort the whole batch.
        Case.source: case_filter.source,
        Case.author: case_filter.author,
        Case.author_id: case_filter.author_id,
    }
    conditions = [
        *build_case_only_conditions(case_filter),
        *(column == value for column, value in values.items() if value is not None),
        *case_filter.time_range.build_conditions(Case.posted_at),
    ]
    if case_filter.has_case_status:
        conditions.append(Case.status == case_filter.status)
    if case_filter.lane and case_filter.status == "open":
        # Redundant, but it lets the index scan start at the lane.
        conditions.append(Case.rank.between(*get_lane_rank_range(Lane(case_filter.lane))))
    return conditions


def build_all_match_conditions(actor: Actor, case_filter: CaseFilter) -> list[ColumnElement[bool]]:
    """Return the conditions for every case that the list shows to `actor`, on any page."""
    search = [build_index_match(Case.id, case_filter.q)] if case_filter.q else []
    return [*build_case_conditions(case_filter), build_avoided_flags_filter(actor, case_filter), *search]
