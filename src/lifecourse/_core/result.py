"""The base class of everything that lifecourse returns for display."""

from abc import ABC, abstractmethod

from lifecourse._core.document import Document
from lifecourse._core.renderers import render_html, render_text


class Result(ABC):
    """An object that renders as text in a terminal and as HTML in a notebook.

    A subclass implements `to_document` only. A dataclass must set `repr=False`.
    """

    @abstractmethod
    def to_document(self) -> Document:
        """Return the title, notes, exclusions and tables that the renderers display."""

    def __repr__(self) -> str:
        return render_text(self.to_document())

    def _repr_html_(self) -> str:
        return render_html(self.to_document())
