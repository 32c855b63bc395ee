"""Tables of the rollups package."""

from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class RollupCounter(Base):
    """A running count for a day or a month, so that a report need not read every entry. `span` names the period."""

    __tablename__ = "log_totals"
    __table_args__ = ({"sqlite_with_rowid": False},)

    span: Mapped[str] = mapped_column(primary_key=True)
    flag: Mapped[str] = mapped_column(primary_key=True)
    measure: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
