"""The log's filters as pages, the API and the command line take them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from app.audit.enums import AuditEvent, LogExportFormat
from app.audit.queries import LogFilter
from app.core.fields import BlankAsNone, CleanText
from app.core.pagination import MAX_ID
from app.core.time_range import parse_time_range

OptionalId = BlankAsNone[Annotated[int, Field(ge=1, le=MAX_ID)]]
OptionalText = BlankAsNone[Annotated[CleanText, Field(max_length=200)]]


class LogQuery(BaseModel):
    # A misspelt filter must not silently select the whole log.
    model_config = ConfigDict(extra="forbid")

    since: OptionalText = Field(None, alias="from", description="A date, or a time with or without an offset.")
    until: OptionalText = Field(None, description="The same. A date takes in that whole day.")
    event: BlankAsNone[AuditEvent] = None
    moderator: OptionalText = Field(None, description="The name of the account that acted.")
    action: OptionalText = None
    flag: OptionalText = None
    batch: OptionalId = None
    case: OptionalId = None

    def to_filter(self) -> LogFilter:
        period = parse_time_range(self.since, self.until)
        return LogFilter(period, self.event, self.moderator, self.action, self.flag, self.batch, self.case)

    def to_parameters(self) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(LogQuery.model_fields))


class LogExportQuery(LogQuery):
    format: LogExportFormat = LogExportFormat.CSV
    with_text: bool = Field(False, description="Adds post text, authors, notes and other quotes. Asking is logged.")


class LogPageQuery(LogQuery):
    with_text: bool = False  # Ignored. The filter form is also the export form.
    older_than: OptionalId = None
    newer_than: OptionalId = None
