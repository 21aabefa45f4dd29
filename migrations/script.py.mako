"""${message}"""

import sqlalchemy as sa
from alembic import op
${imports if imports else ""}
# Number revisions in order (--rev-id 0002), and raise REVISION in pgmemory/schema/migrate.py.
revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade() -> None:
    ${upgrades if upgrades else "pass"}


def downgrade() -> None:
    ${downgrades if downgrades else "pass"}
