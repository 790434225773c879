"""The interface of a symmetric distance matrix, wherever its values are."""

from collections.abc import Iterator
from typing import Protocol

from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.pairwise.storage.condensed import CondensedMatrix


class PairStore(Protocol):
    """The distances between all pairs of unique sequences, with one row for each sequence.

    `CondensedMatrix` implements it for values in memory or in a mapped file, and `LazyMatrix` for
    values that are computed when read. Indices may repeat and come in any order. `job` names the
    operation in the `LimitError` that is raised if an allocation does not fit in memory.
    """

    @property
    def row_count(self) -> int:
        """The number of rows, and of columns."""

    @property
    def is_stored(self) -> bool:
        """Whether the values are stored, in memory or on disk. It never changes."""

    @property
    def is_in_memory(self) -> bool:
        """Whether the values are stored in memory. It never changes."""

    @property
    def pending_bytes(self) -> float:
        """The memory that `materialize` would allocate now."""

    def iterate_bands(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield each band of rows with its cells above the diagonal, in condensed order."""

    def get_rows(self, indices: IndexArray) -> FloatArray:
        """Return the full rows at `indices`."""

    def get_tiles(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return, for each `i`, the distances from `rows[i]` to `columns[i]`."""

    def take(self, indices: IndexArray, *, job: str) -> PairStore:
        """Return the submatrix at `indices`, which is lazy if this matrix is."""

    def extract_submatrix(self, indices: IndexArray, *, job: str) -> CondensedMatrix:
        """Return a new, writable matrix in memory for `indices`."""

    def materialize(self) -> CondensedMatrix:
        """Return all values, computing them at most once. The caller must not modify them."""
