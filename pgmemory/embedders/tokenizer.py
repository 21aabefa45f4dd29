"""A model's tokenizer, on tokenizers 0.x or 1.x, and which parts of a text it cannot read."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

# Letters of scripts other than Latin. A lone Greek letter is a symbol that English models know.
_NON_LATIN = (
    "[\u0400-\u1cff\u3040-\ud7ff\uf900-\ufaff\ufb1d-\ufdff\ufe70-\ufefc\uff66-\uffdc\U00020000-\U0003ffff]+"
    "|[\u0370-\u03ff\u1f00-\u1fff]{2,}"
)
_HAS_NON_LATIN = re.compile(_NON_LATIN).search
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
_WORD = re.compile(r"[^\W\d_]+")


class Reading(NamedTuple):
    ids: list[int]
    """The tokens of the readable part, without special tokens."""
    unread: str
    mostly_unread: bool


class Tokenizer:
    def __init__(self, path: Path) -> None:
        import tokenizers

        spec = json.loads(path.read_bytes())
        # Files often fix both at a length that is not the model's. Editing the JSON works on every version.
        spec["padding"] = spec["truncation"] = None
        loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded

        model = spec["model"]
        unknown = model.get("unk_token")
        self._unknown = self._tokenizer.token_to_id(unknown) if unknown else model.get("unk_id")
        self._common = len(model["vocab"]) // 2
        self._longest_word = model.get("max_input_chars_per_word")
        # English vocabularies hold single kana, Cyrillic letters and some Chinese characters. The model has
        # learnt next to nothing about them, so they count as unknown too.
        self._latin_only = bool(self._longest_word) and (
            sum(1 for token in model["vocab"] if _HAS_NON_LATIN(token)) < len(model["vocab"]) / 10
        )

        bare, framed = self.ids("a"), self._tokenizer.encode("a").ids
        start = next(at for at in range(len(framed)) if framed[at : at + len(bare)] == bare)
        self.opening: list[int] = framed[:start]
        self.closing: list[int] = framed[start + len(bare) :]

    def ids(self, text: str) -> list[int]:
        # One text at a time: a batch starts a thread pool, which does not survive a fork.
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def is_common(self, word: str) -> bool:
        ids = self.ids(word)
        return len(ids) == 1 and ids[0] < self._common

    def read(self, text: str) -> Reading:
        """Separates what the model can read from what it cannot."""
        ids = self.ids(text)
        patterns = [_NON_LATIN] if self._latin_only and _HAS_NON_LATIN(text) else []
        if self._unknown in ids:
            if unknown := sorted(char for char in set(text) if self._unknown in self.ids(char)):
                patterns.append(f"[{re.escape(''.join(unknown))}]+")
            if self._longest_word:
                patterns.append(rf"[A-Za-z0-9]{{{self._longest_word + 1},}}")
        parts = re.split(f"({'|'.join(patterns)})", text) if patterns else [text]
        if len(parts) == 1:
            return Reading(ids, "", False)
        readable, unread = " ".join(parts[::2]), parts[1::2]
        unread_words = sum(max(1, len(_UNSPACED.findall(part)) / 4) for part in unread)
        return Reading(self.ids(readable), " ".join(unread), unread_words > _count_words(readable))


def _count_words(text: str) -> float:
    return sum(max(1, len(_UNSPACED.findall(word)) / 4) for word in _WORD.findall(text))
