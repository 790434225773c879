"""The distinct sequences of a data set, in an order that depends only on their content."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.numeric import sum_by_code
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class DistinctSequences:
    """Distinct sequences, sorted by length and then lexicographically.

    Adjacent sequences have the same length, so they fill SIMD lanes evenly, and they have long
    common prefixes, which kernels reuse.

    Attributes
    ----------
    codes, lengths, weights
        The codes, length and total weight of each distinct sequence.
    inverse_indices
        For each row of the data, the index of its distinct sequence.
    representative_rows
        For each distinct sequence, one row of the data that has it.
    """

    codes: AnyArray
    lengths: IndexArray
    weights: FloatArray
    inverse_indices: IndexArray
    representative_rows: IndexArray

    @classmethod
    def from_codes(cls, codes: AnyArray, lengths: IndexArray, weights: FloatArray) -> Self:
        """Find the distinct rows of `codes` and the total weight of each."""
        inverse_indices = rank_rows(codes, lengths)
        rows = np.empty(inverse_indices.max() + 1, np.intp)
        rows[inverse_indices] = np.arange(len(codes))
        totals = sum_by_code(inverse_indices, weights, len(rows))
        return cls(codes[rows], lengths[rows], totals, inverse_indices, rows)

    def __len__(self) -> int:
        return len(self.codes)


def rank_rows(codes: AnyArray, primary_key: IndexArray | None = None) -> IndexArray:
    """Return each row's dense rank, in order of `primary_key` and then lexicographically."""
    blocks = [codes] if primary_key is None else [primary_key.astype(np.uint32)[:, None], codes]
    # Big-endian byte strings compare in the same order as the unsigned integers that they encode.
    key_bytes = np.hstack(
        [block.astype(block.dtype.newbyteorder(">"), order="C").view(np.uint8) for block in blocks]
    )
    keys = key_bytes.view(f"S{key_bytes.shape[1]}").ravel()
    order = np.argsort(keys)
    sorted_keys = keys[order]
    ranks = np.empty(len(codes), np.intp)
    ranks[order] = np.cumsum(np.append(False, sorted_keys[1:] != sorted_keys[:-1]))
    return ranks


def reverse_sequences(codes: AnyArray, lengths: IndexArray) -> AnyArray:
    """Reverse each row within its length, so that the padding stays on the right."""
    reversed_codes = codes[:, ::-1].copy()
    is_padded = lengths < codes.shape[1]
    positions = lengths[is_padded, None] - 1 - np.arange(codes.shape[1])
    reversed_codes[is_padded] = np.take_along_axis(codes[is_padded], positions, axis=1)
    return reversed_codes
