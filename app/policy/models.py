"""Tables of the policy package."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class StoredPolicySection(Base):
    __tablename__ = "policy"

    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
