"""The kinds of text that agents store: talk, canned replies, one template's messages, and a few rare ones."""

from itertools import product
from random import Random

CANNED = [
    "Your order has been shipped",
    "Your order is on its way",
    "Your order was delivered",
    "Thanks for your order",
]

_TROUBLES = [
    "was taken from the doorstep", "has a shattered lens", "shows up twice on my card", "is a birthday present",
    "was sent to my former flat", "is held at the border", "reeks of petrol", "is green, not blue",
    "came without its cable", "is no longer wanted", "was left out in the snow", "is with the people next door",
    "will not switch on", "cannot be tracked", "was turned away by the porter", "holds a stranger's receipt",
    "is two sizes too small", "has a manual in Greek only", "leaks from the lid", "was opened on the way",
]  # fmt: skip

_PEOPLE = [
    "I", "My sister", "Our neighbour", "The new intern", "My doctor", "A friend from school", "My son",
    "The landlord", "Our coach", "My grandmother", "The team", "A customer",
]  # fmt: skip
# Each as it is told, and as it is asked about.
_DOINGS = [
    ("adopted a greyhound", "pets"), ("repainted the kitchen", "decorating"), ("ran a half marathon", "running"),
    ("lost a passport", "travel papers"), ("baked sourdough", "bread"), ("rewrote the billing service", "software"),
    ("planted tomatoes", "gardening"), ("sold an old piano", "instruments"), ("filed the tax return", "taxes"),
    ("learned some Portuguese", "languages"), ("fixed a flat tyre", "cycling"), ("saw a comet", "astronomy"),
    ("caught the flu", "illness"), ("booked a cabin by the lake", "holidays"), ("won a chess game", "board games"),
    ("read a book on Rome", "history"), ("took out a mortgage", "loans"), ("gave up coffee", "habits"),
    ("went to a jazz concert", "music"), ("knitted a scarf", "crafts"), ("missed the last train", "commuting"),
    ("quit a job in sales", "careers"), ("restored a database backup", "outages"), ("swam in the sea", "swimming"),
    ("organised a wedding", "celebrations"), ("photographed some owls", "birds"), ("voted early", "elections"),
    ("installed solar panels", "energy"), ("tried a ramen place", "restaurants"), ("wrote a short story", "writing"),
]  # fmt: skip
_WHENS = [
    "yesterday", "last spring", "before breakfast", "over the weekend", "in Lisbon", "on a whim", "after work",
    "during the storm", "with some help", "for the first time", "at last", "years ago",
]  # fmt: skip
_REMARKS = [
    "", "It cost far too much.", "Everyone was delighted.", "Was that wise?", "It took all day.",
    "Remind me about it later.", "I still cannot believe it.", "What should happen next?", "Nobody noticed.",
    "It did not go to plan.", "Please keep that private.", "There are pictures somewhere.", "Any advice?",
    "The weather was awful.", "It is a long story.",
]  # fmt: skip


def talk(count: int) -> list[str]:
    """Different lines of generated small talk, up to 64,800."""
    lines = [
        f"{who} {did} {when}. {remark}".strip()
        for who, (did, _), when, remark in product(_PEOPLE, _DOINGS, _WHENS, _REMARKS)
    ]
    return Random(0).sample(lines, count)


def questions() -> list[str]:
    """About the talk, in other words than its own."""
    frames = [
        "What did I say about {}?",
        "Has anyone mentioned {}?",
        "Any news on {}?",
        "Who cares about {}?",
    ]
    return [frame.format(topic) for frame, (_, topic) in product(frames, _DOINGS)]


def repeats(count: int) -> list[str]:
    return [CANNED[n % len(CANNED)] for n in range(count)]


def templates(count: int) -> list[str]:
    return [f"Order {1000 + n} has been shipped" for n in range(count)]


def rare(count: int) -> list[str]:
    """On the same subject as the repeats and the templates, which is where a graph index loses them."""
    return [f"Order {4100 + 37 * n} {_TROUBLES[n % len(_TROUBLES)]}" for n in range(count)]
