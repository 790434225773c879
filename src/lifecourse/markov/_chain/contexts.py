"""Contexts: their representation, a hash index of them, and their labels in tables.

A context is what a transition is conditioned on; the manual calls it a history. It is a row of
integers: a stratum (a group or a period), then the state at lag 1, at lag 2, and so on. The lags
from a gap onwards hold `state_count`, and those before the start of the sequence `state_count + 1`.
"""

import enum

import numpy as np
import pandas as pd

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray, Int32Array
from lifecourse._core.validation import validate_count
from lifecourse.data.alphabet import MISSING, Alphabet

type ContextArray = Int32Array
"""One context in each row."""

MAX_ORDER = 100


class StartLabel(enum.Enum):
    """In tables, the label of the positions before a sequence starts."""

    START = "(start)"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__


def validate_order(order: object, parameter: str = "order", *, minimum: int = 0) -> int:
    """Return `order` as an integer, or raise unless it is from `minimum` to `MAX_ORDER`."""
    order = validate_count(parameter, order, minimum=minimum)
    if order > MAX_ORDER:
        raise LimitError(
            t"{Argument(parameter, order)} exceeds the limit of {MAX_ORDER}.", hint="Lower it."
        )
    return order


def is_complete_context(contexts: ContextArray, state_count: int) -> BoolArray:
    """Return whether each context has an observed state at every lag."""
    return np.asarray((contexts[:, 1:] < state_count).all(axis=1))


def encode_contexts(contexts: AnyArray) -> AnyArray:
    """Return each context as one byte string, which sorts in the same order as its integers."""
    return contexts.astype(">u4", order="C").view(f"S{4 * contexts.shape[1]}").ravel()


def advance_contexts(contexts: ContextArray, states: AnyArray) -> ContextArray:
    """Return the contexts one position later, after a transition to `states`."""
    return np.column_stack([contexts[:, 0], states, contexts[:, 1:]])[:, :-1].astype(np.int32)


def build_context_table(
    contexts: ContextArray,
    values: FloatArray,
    alphabet: Alphabet,
    strata: pd.Index | None = None,
    *,
    columns: pd.Index | None = None,
) -> pd.DataFrame:
    """Label `values` by context, from the oldest lag on. `columns` defaults to the states."""
    order = contexts.shape[1] - 1
    if is_complete_context(contexts, len(alphabet)).all():
        states = alphabet.to_index()
    else:
        states = pd.Index([*alphabet.states, MISSING, StartLabel.START])
    names = ["from"] if order == 1 else [f"t-{lag}" for lag in range(order, 0, -1)]
    levels = [states.rename(name) for name in names]
    level_codes = list(contexts[:, :0:-1].T)
    if strata is not None or not order:
        levels.insert(0, pd.Index(["any"], name="from") if strata is None else strata)
        level_codes.insert(0, contexts[:, 0])
    rows = np.lexsort(level_codes[::-1])
    index = pd.MultiIndex(
        levels, [codes[rows] for codes in level_codes], names=[level.name for level in levels]
    )
    return pd.DataFrame(
        values[rows],
        index if len(levels) > 1 else index.get_level_values(0),
        alphabet.to_index().rename("to") if columns is None else columns,
    )


class ContextIndex:
    """A hash table that numbers up to `capacity` contexts in order of first occurrence."""

    def __init__(self, state_count: int, order: int, skip: int, capacity: int) -> None:
        check_memory(
            float(capacity) * (32 + 12 * order + 48 * state_count),
            job=f"A table of {capacity:,} histories by {state_count:,} states",
            hint=t"Lower {Argument('order')}, or merge states.",
        )
        self._state_count = state_count
        self._skip = skip
        self._context_count = 0
        self._contexts = np.empty((capacity + 1, order + 1), np.int32)  # 1 more row for the query
        self._slots = np.full(2 << capacity.bit_length(), -1, np.int32)

    @property
    def contexts(self) -> ContextArray:
        """The contexts inserted so far."""
        return self._contexts[: self._context_count]

    @property
    def has_overflowed(self) -> bool:
        """Whether more than `capacity` contexts have occurred."""
        return self._context_count < 0

    def index_cells(
        self, codes: AnyArray, groups: IndexArray, periods: IndexArray
    ) -> Int32Array | None:
        """Insert the contexts of `codes`, and return each cell's key, or None after an overflow.

        The key is twice the index of the cell's context, plus 1 if `skip` excludes the cell. It is
        -1 for a cell without a state. The stratum is `groups[row] + periods[position]`.
        """
        codes = codes.view()
        codes.flags.writeable = False  # Numba would compile once more for a writeable array
        cell_keys = np.empty(codes.shape, np.int32)
        table = (self._contexts, self._slots, self._context_count)
        self._context_count = _index_cells(
            codes, (groups, periods), self._state_count, self._skip, table, cell_keys
        )
        return None if self.has_overflowed else cell_keys


@inlined
def _find_or_insert(contexts: ContextArray, slots: Int32Array, query_row: int) -> int:
    """Return the index of the context in `query_row`, which is `query_row` itself if it is new."""
    digest = 0
    for lag in range(contexts.shape[1]):
        digest = ((digest ^ (digest >> 20)) + contexts[query_row, lag]) * 0x1E3779B1 & 0xFFFFFFFF
    slot = digest * len(slots) >> 32
    while slots[slot] >= 0:
        differences = 0
        for lag in range(contexts.shape[1]):
            differences |= contexts[slots[slot], lag] ^ contexts[query_row, lag]
        if not differences:
            return slots[slot]
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = query_row
    return query_row


@kernel
def _index_cells(
    codes: AnyArray,
    strata: tuple[IndexArray, IndexArray],
    state_count: int,
    skip: int,
    table: tuple[ContextArray, Int32Array, int],
    cell_keys: Int32Array,
) -> int:
    """Fill `cell_keys`, and return the number of contexts, or -1 if they exceed the capacity."""
    groups, periods = strata
    contexts, slots, context_count = table
    order = contexts.shape[1] - 1
    for row in range(len(codes)):
        observed_length = spell_length = context_index = period = 0
        previous_state = state_count
        for t in range(codes.shape[1]):
            state = codes[row, t]
            if state >= state_count:
                cell_keys[row, t] = -1
                observed_length = spell_length = 0
                continue
            # Once a spell is longer than the order, the context is constant within a period.
            if spell_length <= order or periods[t] != period:
                period = periods[t]
                contexts[context_count, 0] = groups[row] + period
                for lag in range(1, order + 1):
                    if lag <= observed_length:
                        contexts[context_count, lag] = codes[row, t - lag]
                    else:
                        contexts[context_count, lag] = state_count + (observed_length == t)
                context_index = _find_or_insert(contexts, slots, context_count)
                context_count += context_index == context_count
                if context_count == len(contexts):
                    return -1
            cell_keys[row, t] = 2 * context_index + (observed_length < skip)
            observed_length += 1
            spell_length = spell_length + 1 if state == previous_state else 1
            previous_state = state
    return context_count
