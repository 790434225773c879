"""Match labels that differ in letter case, whitespace or Unicode normalization form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument

_INTEGRAL_DECIMAL_PATTERN = re.compile(r"(-?\d+)\.0+")


def normalize_label(text: str) -> str:
    """Return `text` in Unicode form NFC, stripped, and with single spaces between words."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold_label(text: str) -> str:
    """Return `text` normalized, case-folded, and with compatibility characters replaced (NFKC)."""
    return normalize_label(unicodedata.normalize("NFKC", text)).casefold()


def get_merge_key(text: str) -> str:
    """Return the key under which values in the data may be merged without the user's request.

    A single character keeps its case, since "a" and "A" may be two codes.
    """
    normalized = normalize_label(text)
    return fold_label(normalized) if len(normalized) > 1 else normalized


def get_lookup_key(text: str) -> str:
    """Return the most lenient key: `fold_label`, with "1.0" reduced to "1"."""
    folded = fold_label(text)
    match = _INTEGRAL_DECIMAL_PATTERN.fullmatch(folded)
    return match[1] if match else folded


class LabelMatcher[T]:
    """Looks up a user's label among known labels.

    Labels are compared by their text, then by `normalize_label`, then by `get_lookup_key`. The
    first comparison that has any match decides.

    >>> LabelMatcher(["School", "work", 7]).find_index(" school")
    0
    """

    def __init__(self, labels: Iterable[T]) -> None:
        self.labels = list(labels)
        self._indices_by_key: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def find_matches(self, label: object) -> list[int]:
        """Return the indices of all the closest matches of `label`; there may be none."""
        text = format_label(label)
        for get_key in (str, normalize_label, get_lookup_key):
            if matches := self._get_key_table(get_key).get(get_key(text)):
                return matches
        return []

    def find_index(self, label: object) -> int | None:
        """Return the index of the only match of `label`, or None if it has none or several."""
        matches = self.find_matches(label)
        return matches[0] if len(matches) == 1 else None

    def get_index(self, label: object, parameter: str, description: str) -> int:
        """Return the index of the only match of `label`, or raise `InputError` with a suggestion.

        The message is "`parameter`=`label` is not `description`", such as "an event in the data".
        """
        index = self.find_index(label)
        if index is None:
            raise InputError(
                t"{Argument(parameter, label)} is not {description}.",
                hint=suggest_choice(label, self.labels),
            )
        return index

    def _get_key_table(self, get_key: Callable[[str], str]) -> dict[str, list[int]]:
        if get_key not in self._indices_by_key:
            table = defaultdict(list)
            for index, label in enumerate(self.labels):
                table[get_key(format_label(label))].append(index)
            self._indices_by_key[get_key] = table
        return self._indices_by_key[get_key]
