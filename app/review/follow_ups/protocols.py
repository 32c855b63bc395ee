"""The steps and the message for each flag that opens a follow-up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from app.classifier.labels import SUICIDE, THREAT, VICTIM_REPORT
from app.policy.service import load_policy
from app.review.policy import SupportResources

# Most serious first.
FOLLOW_UP_FLAGS = (SUICIDE, THREAT, VICTIM_REPORT)


@dataclass(frozen=True, slots=True)
class SupportProtocol:
    flag: str
    title: str
    steps: str  # One step per line.
    message: str | None  # For the moderator to send to the author.


_THREAT_PROTOCOL = SupportProtocol(
    THREAT,
    "Protocol for a threat",
    steps="""\
1. Read the whole post and its thread, and work out who or what is the target.
2. If it names a target, a weapon, a place or a time, consider calling the emergency services now, and escalate to an \
admin.
3. Protect the target: warn them privately, and keep the author from reaching them. If they were urged to die, ask how \
they are and give them a crisis line.
4. Keep the evidence before anything is deleted: put this case on hold, and save the original's link.
5. Do not write to the author about the threat. It could provoke them, or prompt them to delete evidence.
6. Record what you did in the follow-up.""",
    message=None,
)

# The message mentions neither the post nor the harm, because the abuser may read the author's messages.
_VICTIM_PROTOCOL = SupportProtocol(
    VICTIM_REPORT,
    "Protocol for a report of harm",
    steps="""\
1. Read the whole post, and work out who is being harmed and whether it is still happening.
2. If someone is in danger now, or a child is being harmed, consider calling the emergency services or child \
protection, and escalate to an admin.
3. Write to the author privately. Do not repeat what they disclosed: the person who harms them may read their messages.
4. Do not contact or confront the person whom they accuse.
5. Keep the evidence: put this case on hold.
6. Record what you did in the follow-up.""",
    message="""\
Hello. I'm one of the moderators here, and we check in with members from time to time. You are not in trouble.

If there is ever anything that you would like to talk about, you can reply here whenever it suits you, or tell me a \
better way to reach you. There is no need to answer.""",
)


def list_protocols(db: Session, flags: Sequence[str]) -> list[SupportProtocol]:
    """Return the protocols of `flags`, in their order. If the first flag is `threat`, none of them has a message."""
    resources = load_policy(db, SupportResources)
    protocols_by_flag = {
        SUICIDE: SupportProtocol(SUICIDE, "Protocol for suicide risk", resources.protocol, resources.message),
        THREAT: _THREAT_PROTOCOL,
        VICTIM_REPORT: _VICTIM_PROTOCOL,
    }
    protocols = [protocols_by_flag[flag] for flag in dict.fromkeys(flags) if flag in protocols_by_flag]
    if flags and flags[0] == THREAT:
        return [replace(protocol, message=None) for protocol in protocols]
    return protocols
