"""Roles, permissions and authenticated callers."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Role(StrEnum):
    MODERATOR = auto()
    ADMIN = auto()
    AUDITOR = auto()


class Permission(StrEnum):
    OWN_ACCOUNT = auto()
    VIEW_STATS = auto()
    READ_POST = auto()
    REVIEW = auto()
    SUPERVISE = auto()
    SUBMIT = auto()
    MANAGE_BATCHES = auto()
    AUDIT = auto()
    ADMINISTER = auto()


_COMMON_PERMISSIONS = frozenset({Permission.OWN_ACCOUNT, Permission.VIEW_STATS})
ROLE_PERMISSIONS = {
    Role.MODERATOR: _COMMON_PERMISSIONS | {Permission.READ_POST, Permission.REVIEW},
    Role.AUDITOR: _COMMON_PERMISSIONS | {Permission.AUDIT},
    Role.ADMIN: frozenset(Permission),
}


@dataclass(frozen=True, slots=True)
class Actor:
    """An authenticated user."""

    id: int
    name: str
    role: Role
    theme: str = "auto"
    blur: bool = False
    avoided_flags: tuple[str, ...] = ()

    def can(self, permission: Permission) -> bool:
        return permission in ROLE_PERMISSIONS[self.role]


@dataclass(frozen=True, slots=True)
class SourceActor:
    """A caller with a source token, which can only submit that source's posts and read their verdicts."""

    name: str
    source: str

    def can(self, permission: Permission) -> bool:
        return permission in (Permission.SUBMIT, Permission.READ_POST)
