"""The error for a missing column, and the hint that the wrong sheet may have been read."""

from collections.abc import Iterable

import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Message

SHEET_HINT_KEY = "lifecourse_sheet_hint"
"""In `DataFrame.attrs`: the hint that names the other sheets of the table's workbook."""


class ColumnNotFoundError(InputError):
    """The table has no column with the requested name."""


def append_hint(error: InputError, hint: str) -> None:
    """Append `hint` to the hint and the message of `error`, unless they already contain it."""
    if hint in error.message:
        return
    error.hint = Message(error.hint, " ", hint) if error.hint else Message(hint)
    error.message = Message(error.message, " ", hint)
    error.args = (error.message,)


def append_sheet_hints(error: InputError, arguments: Iterable[object]) -> None:
    """Append the sheet hint of each of `arguments` that is a table from a multi-sheet workbook."""
    for argument in arguments:
        if isinstance(argument, pd.DataFrame) and SHEET_HINT_KEY in argument.attrs:
            append_hint(error, argument.attrs[SHEET_HINT_KEY])
