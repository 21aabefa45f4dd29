"""A released revision's scripts never change: a store that ran them would differ from a new one."""

import hashlib

import pytest

from tests.releases.support import ROOT

DIGESTS = {"0001": "da49c9515e5c3b40", "0002": "05522d31ea6743c6", "0003": "b68bacf87c7315db"}


@pytest.mark.parametrize("revision", DIGESTS)
def test_a_released_revision_is_frozen(revision):
    files = sorted((ROOT / "migrations/sql" / revision).glob("*.sql"))
    text = "".join(path.name + path.read_text(encoding="utf-8") for path in files)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == DIGESTS[revision]
