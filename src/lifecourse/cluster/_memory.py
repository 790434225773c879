"""Memory checks that run before a method computes or copies the distance matrix."""

from lifecourse._core.messages import Argument, Message, MessageLike
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import get_thread_count
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.reductions.matvec import BAND_BYTES_PER_ROW
from lifecourse.pairwise.storage.condensed import STRIP_WIDTH, count_pairs

MATVEC_VECTOR_COUNT = BAND_BYTES_PER_ROW / 8  # the buffer of multiply_matrix
_TEMPORARY_VECTOR_COUNT = 12  # weights, codes, sort orders and masks


def estimate_workspace_bytes(
    d: Distances, *, sequence_vectors: float = 0, person_vectors: float = 0
) -> float:
    """Return the size of the given vectors, and of the temporary arrays of any method.

    `sequence_vectors` counts the vectors with 8 bytes for each unique sequence, and
    `person_vectors` those with 8 bytes for each row.
    """
    sequence_vectors += _TEMPORARY_VECTOR_COUNT + STRIP_WIDTH * get_thread_count()
    person_vectors += _TEMPORARY_VECTOR_COUNT
    return 8.0 * (sequence_vectors * d.source.row_count + person_vectors * len(d))


def estimate_matrix_bytes(d: Distances, copy_row_count: int) -> float:
    """Return the memory of `d.pairs` if it is yet to be computed, and of a copy of some rows."""
    return d.source.pending_bytes + 8.0 * count_pairs(copy_row_count)


def check_matrix_memory(
    d: Distances, *, copy_row_count: int = 0, job: str, hint: MessageLike, workspace_bytes: float
) -> None:
    """Raise `LimitError` unless the matrix, its copy and the workspace fit in memory together.

    Call it before reading `d.pairs`, which computes the matrix if it is not stored.
    """
    check_memory(
        estimate_matrix_bytes(d, copy_row_count) + workspace_bytes,
        job=f"{job} of {d.source.row_count:,} distinct sequences",
        hint=hint,
    )


def add_store_hint(d: Distances, hint: MessageLike) -> Message:
    """Return `hint`, followed by the option of a store on disk if the matrix is not in one."""
    if d.is_stored and not d.is_held:
        return Message(hint)
    return Message(t"{hint} Or keep the matrix on disk, with a directory as {Argument('store')}.")
