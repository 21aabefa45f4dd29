"""The code in docs/production.md, so that what is tested is what is printed."""

from tests.test_docs import ROOT, blocks


def example(language, holding):
    [block] = [block for block in blocks(ROOT / "docs/production.md", language) if holding in block]
    return block
