"""The schema of version 0.3: every file of sql/0003, in name order."""

from pathlib import Path

from pgmemory.schema.migrate import run_scripts

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    run_scripts(Path(__file__).parents[1] / "sql" / revision)


def downgrade() -> None:
    raise NotImplementedError("Version 0.2 cannot use this schema. To go back, restore a backup.")
