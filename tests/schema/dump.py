"""`make schema`: writes schema.sql from a newly migrated database."""

import re
import subprocess
from pathlib import Path

import pgmemory
from pgmemory.embedded.binaries import installed_bin

SCHEMA = Path(__file__).parents[2] / "pgmemory/schema/schema.sql"
HEADER = """\
-- The whole current schema, for reading. `make schema` generates it, so do not edit it.
-- A store is made and upgraded by the scripts in migrations/, whose comments give the views' reasons.

CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
SET check_function_bodies = false;
"""
# pg_dump's headings and settings. A function's body is indented, so no line of one matches.
NOISE = re.compile(r"^(--.*|SET .*;|SELECT pg_catalog\.set_config.*|\\(un)?restrict .*)\n", re.MULTILINE)


def dump(url):
    command = [installed_bin() / "pg_dump", "--schema-only", "--no-owner", "--schema", "pgmemory", url]
    text = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    text = re.sub(r"\n{3,}", "\n\n", NOISE.sub("", text)).strip()
    return f"{HEADER}\n{text}\n".replace("\n\nCOMMENT ON ", "\nCOMMENT ON ")


if __name__ == "__main__":
    with pgmemory.connect(temporary=True, embedder=None) as store:
        SCHEMA.write_text(dump(store.url), encoding="utf-8")
