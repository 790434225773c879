"""Escape CSV cells that a spreadsheet would evaluate as formulas (CSV injection)."""

import re

_FORMULA_PATTERN = re.compile(r"'*(?:\s*[-=+@]|[\t\r])")
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if it starts like a formula and is not a number."""
    is_formula = _FORMULA_PATTERN.match(text) and not _NUMBER_PATTERN.fullmatch(text)
    return "'" + text if is_formula else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` added, if any."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text
