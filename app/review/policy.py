"""The review settings that admins control. Read them with `load_policy` and write them with `save_policy`."""

from datetime import timedelta
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from app.core.fields import CleanText
from app.core.text import tokenize_text
from app.policy.schemas import PolicySection

Minutes = Annotated[int, Field(ge=1, le=60 * 24 * 30)]
NotedAction = Literal["confirm", "dismiss", "recategorize", "escalate", "follow_up"]


class SlaSettings(PolicySection):
    """Time targets: how long a live case may wait, and how long a follow-up may stay open."""

    key: ClassVar[str] = "targets"

    urgent_minutes: Minutes = 15
    possible_risk_minutes: Minutes = 60
    review_minutes: Minutes = 24 * 60
    unreadable_minutes: Minutes = 4 * 60
    follow_up_minutes: Minutes = 60

    def get_target(self, name: str) -> timedelta:
        """Return the target for `name`: a lane, "possible_risk" or "follow_up"."""
        return timedelta(minutes=getattr(self, f"{name}_minutes"))


class RequiredNoteSettings(PolicySection):
    key: ClassVar[str] = "required_notes"

    actions: list[NotedAction] = Field(default_factory=list)


class SecondReviewSettings(PolicySection):
    """Which decisions go to a second moderator, if one is available."""

    key: ClassVar[str] = "second_reviews"

    urgent_dismissals: bool = True
    other_percent: float = Field(0, ge=0, le=100)


class ClearedPostSampling(PolicySection):
    """Which cleared posts go to review: a random sample, and those that contain a watch term."""

    key: ClassVar[str] = "second_look"

    sample_percent: float = Field(0, ge=0, le=100)
    watch_terms: list[Annotated[CleanText, Field(max_length=100)]] = Field(default_factory=list, max_length=1000)

    @field_validator("watch_terms")
    @classmethod
    def _normalize_watch_terms(cls, terms: list[str]) -> list[str]:
        terms = list(dict.fromkeys(term.strip() for term in terms if term.strip()))
        for term in terms:
            if not tokenize_text(term):
                raise ValueError(f"“{term}” has no letter, digit or emoji, so no post could match it")
        return terms


_DEFAULT_PROTOCOL = """\
1. Read the whole post, and what the author wrote around it.
2. If it names a plan, a means or a time, or harm has already happened, call the emergency services where the author \
is, if you know, and escalate to an admin at once.
3. Otherwise write to the author privately, and soon. Be warm and brief, and give them a crisis line.
4. Do not warn or ban someone for saying that they are suffering. Hide the post only if it could harm others.
5. Record what you did in the follow-up.
6. You are not their counsellor. If this post weighs on you, take a break and tell a colleague."""

_DEFAULT_MESSAGE = """\
Hello. I'm one of the moderators here. I read your post, and it sounds as if things are very hard right now. \
You are not in trouble, and I'm glad you said something.

If you are thinking about suicide or about hurting yourself, you can talk to someone now, free and in confidence:

United States and Canada: call or text 988
United Kingdom and Ireland: call Samaritans on 116 123
Australia: call Lifeline on 13 11 14
Anywhere else: https://findahelpline.com

If you are in danger right now, please call your local emergency number."""


class SupportResources(PolicySection):
    """Shown beside a post with possible suicide risk."""

    key: ClassVar[str] = "support"

    protocol: CleanText = Field(_DEFAULT_PROTOCOL, min_length=1, max_length=10_000)
    message: CleanText = Field(_DEFAULT_MESSAGE, min_length=1, max_length=10_000)
