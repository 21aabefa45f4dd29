"""The first schema: every file of sql/0001, in name order."""

from pathlib import Path

from alembic import op
from sqlalchemy import DDL

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted((Path(__file__).parents[1] / "sql" / revision).glob("*.sql")):
        # DDL, unlike text(), leaves colons alone; it takes % as its own, though.
        statements = script.read_text(encoding="utf-8").strip().removesuffix(";").replace("%", "%%")
        op.execute(DDL(statements))  # type: ignore[no-untyped-call]


def downgrade() -> None:
    raise NotImplementedError("Going back would delete every memory. To do so: DROP SCHEMA pgmemory CASCADE")
