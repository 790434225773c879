"""The arguments of `read_table`, as the reader of each format receives them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

type TextColumns = Collection[str] | Callable[[list[str]], Collection[str]]


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_table`, and the notes that a reader appends.

    Attributes
    ----------
    path
        The file that the user named. Messages name it, and companion files lie beside it.
    content_path
        The file to open: `path`, or its decompressed copy. Its suffix gives the format.
    """

    path: Path
    content_path: Path
    sheet: str | int | None = None
    header_row: int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    text: TextColumns = ()
    labels: bool = True
    notes: list[str] = field(default_factory=list)
