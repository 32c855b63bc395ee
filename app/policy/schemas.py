"""Pydantic and view types of the policy package."""

from typing import Annotated, ClassVar

from pydantic import BaseModel, Field, field_validator

from app.core.fields import CleanText


class PolicySection(BaseModel):
    """A group of settings. Every field has a default. Changes are audited, so no field may hold a secret."""

    key: ClassVar[str]


class SourceRules(PolicySection):
    key: ClassVar[str] = "source_rules"

    timelines: bool = True
    # Excluded from author timelines, learning and the training file. Names match exactly.
    excluded_sources: list[Annotated[CleanText, Field(max_length=1000)]] = Field(default_factory=list, max_length=1000)

    @field_validator("excluded_sources")
    @classmethod
    def _normalize_sources(cls, sources: list[str]) -> list[str]:
        return sorted({source for source in sources if source.strip()})

    def is_timeline_allowed(self, source: str) -> bool:
        return self.timelines and source not in self.excluded_sources
