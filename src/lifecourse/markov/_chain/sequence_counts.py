"""Sparse matrices of each sequence's transition counts."""

import numpy as np
from scipy import sparse

from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory, fits_in_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray
from lifecourse.markov._chain.contexts import ContextArray, ContextIndex, encode_contexts
from lifecourse.markov._observations import BLOCK_CELLS

_MAX_BLOCK_ROWS = 4096
_BYTES_PER_ENTRY = 32.0  # a value and an index, here and in the caller's selection of columns


def split_sequences(row_count: int, position_count: int) -> list[slice]:
    """Return the rows of each block of `count_transitions_by_sequence`."""
    return split_range(row_count, min(BLOCK_CELLS / position_count, _MAX_BLOCK_ROWS))


def count_transitions_by_sequence(
    codes: AnyArray, contexts: ContextArray, state_count: int, skip: int
) -> list[sparse.csr_array]:
    """Return row blocks of a matrix with `state_count` columns for each of `contexts`.

    `contexts` is sorted, and includes the context of every modelled cell of `codes`.
    """
    order = contexts.shape[1] - 1
    blocks = split_sequences(*codes.shape)
    _validate_memory(codes, blocks, order, len(contexts) * state_count)
    encoded_contexts = encode_contexts(contexts)

    def count_block(rows: slice) -> sparse.csr_array:
        block = codes[rows]
        row_count, position_count = block.shape
        index = ContextIndex(state_count, order, skip, min((state_count + 2) ** order, block.size))
        cell_keys = index.index_cells(
            block, np.zeros(row_count, np.intp), np.zeros(position_count, np.intp)
        )
        assert cell_keys is not None
        # The same transition repeats within a spell, so each run of it becomes one entry.
        is_run_start = np.ones(block.shape, bool)
        is_run_start[:, 1:] = cell_keys[:, 1:] != cell_keys[:, :-1]
        is_run_start[:, 1:] |= block[:, 1:] != block[:, :-1]
        run_starts = np.flatnonzero(is_run_start)
        run_lengths = np.diff(run_starts, append=block.size).astype(float)
        is_modelled = cell_keys.ravel()[run_starts] % 2 == 0
        run_starts, run_lengths = run_starts[is_modelled], run_lengths[is_modelled]
        context_rows = np.searchsorted(encoded_contexts, encode_contexts(index.contexts))
        run_contexts = context_rows[cell_keys.ravel()[run_starts] // 2]
        columns = run_contexts * state_count + block.ravel()[run_starts]
        return sparse.csr_array(
            (run_lengths, (run_starts // position_count, columns)),
            (row_count, len(contexts) * state_count),
        )

    return run_blocks(count_block, blocks, description="Counting transitions")


def _validate_memory(codes: AnyArray, blocks: list[slice], order: int, column_count: int) -> None:
    """Raise `LimitError` unless the matrix fits. A spell adds at most `order + 1` entries."""
    max_entry_count = len(codes) * min(codes.shape[1], column_count)
    if fits_in_memory(_BYTES_PER_ENTRY * max_entry_count):
        return
    change_count = sum(np.count_nonzero(codes[rows, 1:] != codes[rows, :-1]) for rows in blocks)
    check_memory(
        _BYTES_PER_ENTRY * min(max_entry_count, int(len(codes) + change_count) * (order + 1)),
        job=f"Counting the transitions of {len(codes):,} distinct sequences",
        hint=t"Lower {Argument('order')}, or analyse a random sample.",
    )
