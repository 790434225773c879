"""Normalize and fold text: Unicode form, whitespace, case, accents, punctuation and Soundex."""

import re
import unicodedata
from collections.abc import Iterable

import jellyfish
import numpy as np
from numpy.typing import NDArray

_INVISIBLE_PATTERN = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")  # excludes the vowel marks of other scripts
# These letters have no Unicode decomposition.
_TRANSLITERATIONS = str.maketrans(
    dict(zip("øØłŁđĐðÐħĦ\u0131", "oOlLdDdDhHi", strict=True))
    | {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)
_NON_ALPHANUMERIC_PATTERN = re.compile(r"[^\w ]|_")
_LATIN_WORD_PATTERN = re.compile(r"\b[A-Za-z]+\b")


def normalize_text(text: str) -> str:
    """Apply Unicode NFC, remove invisible characters, and trim and collapse whitespace."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE_PATTERN.sub("", text))
    return " ".join(text.split())


def to_code_points(texts: Iterable[str]) -> NDArray[np.uint32]:
    """Return the code points of the concatenation of `texts`."""
    return np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)


def fold_case(text: str) -> str:
    """Apply Unicode case folding, under which STRASSE equals Straße; İ becomes i."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.replace("İ", "i").casefold())


def remove_accents(text: str) -> str:
    """Remove diacritics and transliterate ligatures, so that Łódź becomes Lodz."""
    if text.isascii():
        return text
    unaccented = _ACCENT_PATTERN.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", unaccented).translate(_TRANSLITERATIONS)


def remove_punctuation(text: str) -> str:
    """Keep only letters, combining marks, digits and spaces."""
    return " ".join(_NON_ALPHANUMERIC_PATTERN.sub(_keep_combining_mark, text).split())


def _keep_combining_mark(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0]).startswith("M") else ""


def encode_soundex(text: str) -> str:
    """Replace each Latin word with its Soundex code. Digits and other scripts are unchanged."""
    latin_text = remove_punctuation(remove_accents(text).replace("-", " "))
    return _LATIN_WORD_PATTERN.sub(lambda match: jellyfish.soundex(match[0]), latin_text)


def to_utf8_characters(text: str) -> str:
    """Return a string that has one character for each UTF-8 byte of `text`."""
    return text.encode().decode("latin-1")
