"""Events from state sequences."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import IndexArray, Int32Array, Int64Array
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.dates import UNITS
from lifecourse._parsing.time_labels import parse_label_times
from lifecourse.data.alphabet import MISSING, Alphabet
from lifecourse.data.limits import validate_state_count
from lifecourse.data.notation import unquote
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.events._base import StateSource
from lifecourse.events._notation import format_event_names, quote_name
from lifecourse.events._sequences import Events
from lifecourse.events._timeline import Timeline, check_event_memory

type EventScheme = Literal["transition", "state", "period"]

type Transition = tuple[int, int]
"""The codes of a source and a target state. Equal codes stand for the start of a sequence."""

type TransitionEncoder = Callable[[int, int], list[str]]
"""Returns the names of the events of a `Transition`."""

_CELL_TOKEN_REGEX = re.compile(r'\s*("(?:[^"]|"")*"|[^,]+)\s*,?')


@public
def from_states(
    seqs: Sequences,
    kind: EventScheme | pd.DataFrame = "transition",
    *,
    start: int | None = None,
    missing: bool = False,
) -> Events:
    """Create events from each transition between states. In R: `seqecreate(tevent=)`.

    Parameters
    ----------
    seqs
        The state sequences.
    kind
        "transition" gives the first state `A`, and then `A>B` at each transition. "state" gives the
        name of each state entered. "period" gives the simultaneous events `endA` and `B`. For other
        events, pass a table like `transition_matrix`.
    start
        Count positions from this time. By default, time is the age or year in labels such as a15
        and a17; for dates, and labels that count 1, 2, 3, it counts from 0 as in TraMineR.
    missing
        Whether missing is a state, written as a full stop. By default a gap is skipped: `A.A` has
        no transition, and in `A.B` the transition is at the time when B is first observed.

    Returns
    -------
    Events
        The event sequences, which `to_states` converts back.

    Examples
    --------
    >>> import lifecourse as lc
    >>> from_states(lc.from_strings(["A-A-B-C"])).to_strings().tolist()
    ['(A)-2-(A>B)-1-(B>C)-1']
    """
    validate_sequences(seqs)
    position_times = _get_position_times(seqs.times, start)
    alphabet = seqs.alphabet
    if isinstance(kind, pd.DataFrame):
        encode_transition = _build_matrix_encoder(kind, alphabet)
    else:
        encode_transition = _build_scheme_encoder(kind, alphabet)
    rows, positions, transition_indices, transitions = _find_transitions(seqs, missing=missing)
    names_by_transition = {pair: encode_transition(*pair) for pair in transitions}
    names = _list_event_names(names_by_transition)
    if not isinstance(kind, pd.DataFrame) and kind != "transition":
        names = _sort_in_alphabet_order(names, alphabet)

    codes = _build_code_table(names_by_transition, names)[transition_indices]
    is_event = codes >= 0
    indices = np.nonzero(is_event)[0]
    distinct = seqs.distinct
    timeline = Timeline.from_events(
        rows[indices], position_times[positions[indices]], codes[is_event], len(distinct)
    )
    check_event_memory(int(timeline.count_events(distinct.inverse_indices).sum()), 32, "Storing")
    notes = seqs.notes
    if seqs.has_missing and not missing:
        gaps = format_count(int((seqs.codes == alphabet.missing_code).sum()), "missing position")
        notes += (f"Skipped {gaps}: a change across a gap is dated at the gap's end.",)
    target_states = _find_target_states(names_by_transition, alphabet)
    return Events(
        timeline.take(distinct.inverse_indices),
        tuple(names),
        seqs.people,
        ends=np.append(position_times[0], position_times + 1.0)[seqs.row_lengths],
        extent=(float(position_times[0]), float(position_times[-1])),
        clock=_format_time_scale(seqs.times, int(position_times[0])),
        notes=notes,
        state_source=StateSource(alphabet, seqs.times, position_times, target_states),
    )


def transition_matrix(seqs: Sequences, kind: EventScheme = "transition") -> pd.DataFrame:
    """Tabulate the events of each transition between two states. In R: `seqetm`.

    To define other events, edit the table and pass it to `from_states`. Separate simultaneous
    events with commas, and leave a cell empty for no event.

    Parameters
    ----------
    seqs
        The state sequences.
    kind
        "transition", "state" or "period", as in `from_states`.

    Returns
    -------
    DataFrame
        One row for each source state and one column for each target state. The diagonal has the
        events at the start of a sequence.
    """
    validate_sequences(seqs)
    encode_transition = _build_scheme_encoder(kind, seqs.alphabet)
    states = seqs.alphabet.to_index(missing=seqs.has_missing)
    check_memory(
        100 * len(states) ** 2,
        job=f"A transition matrix of {len(states):,} states",
        hint="Merge states.",
    )
    codes = range(len(states))
    texts = [
        [",".join(format_event_names(encode_transition(source, target))) for target in codes]
        for source in codes
    ]
    return pd.DataFrame(texts, states.rename("from"), states.rename("to"))


def _find_transitions(
    seqs: Sequences, *, missing: bool
) -> tuple[IndexArray, IndexArray, IndexArray, list[Transition]]:
    """Return each transition's distinct sequence, position and index, and the distinct ones."""
    alphabet = seqs.alphabet
    runs = RunLengths.from_codes(seqs.distinct.codes, alphabet.ended_code)
    check_event_memory(len(runs.states), 112, "Creating")
    selection = slice(None) if missing else runs.states != alphabet.missing_code
    rows = runs.rows[selection]
    targets = runs.states[selection].astype(np.intp)
    is_first = np.diff(rows, prepend=-1) != 0
    sources = np.where(is_first, targets, np.roll(targets, 1))
    keep_mask = is_first | (sources != targets)
    transition_indices, keys = pd.factorize((sources * alphabet.ended_code + targets)[keep_mask])
    transitions = [divmod(key, alphabet.ended_code) for key in keys.tolist()]
    return rows[keep_mask], runs.starts[selection][keep_mask], transition_indices, transitions


def _list_event_names(names_by_transition: dict[Transition, list[str]]) -> list[str]:
    """Return the distinct names: first those that start a sequence, then by source and target."""
    transitions = sorted(names_by_transition, key=lambda pair: (pair[0] != pair[1], pair))
    names = list(dict.fromkeys(name for pair in transitions for name in names_by_transition[pair]))
    if not names:
        raise InputError(
            "The sequences give no event.",
            hint=t"Check the states and the matrix in {Argument('kind')}.",
        )
    validate_state_count(len(names), hint=t"Merge states, or pass {Argument('kind', 'state')}.")
    return names


def _sort_in_alphabet_order(names: list[str], alphabet: Alphabet) -> list[str]:
    """Sort the events `endA` and then the events `A`, each in the order of `alphabet`."""
    state_names = _format_state_names(alphabet)
    end_names = [f"end{name}" for name in state_names]
    used_names = set(names)
    return [name for name in [*end_names, *state_names] if name in used_names]


def _build_code_table(
    names_by_transition: dict[Transition, list[str]], names: list[str]
) -> Int32Array:
    """Return a row of sorted event codes for each transition, padded with -1."""
    code_by_name = {name: code for code, name in enumerate(names)}
    name_lists = names_by_transition.values()
    table = np.full((len(name_lists), max(map(len, name_lists))), -1, np.int32)
    for row, event_names in zip(table, name_lists, strict=True):
        row[: len(event_names)] = sorted(code_by_name[name] for name in event_names)
    return table


def _get_position_times(labels: pd.Index, start: int | None) -> Int64Array:
    positions = np.arange(len(labels))
    if start is not None:
        if isinstance(start, bool) or not isinstance(start, int | np.integer):
            raise InputError(t"{Argument('start', start)} must be an integer.")
        return positions + int(start)
    times = parse_label_times(labels)
    if times is None or (times % 1).any() or (times == positions + 1).all():
        return positions
    return times.astype(np.int64)


def _format_time_scale(labels: pd.Index, start: int) -> str:
    """Return `Events.clock` as `from_table` formats it, or "" if `labels` do not determine it."""
    if isinstance(labels, pd.PeriodIndex) and not start and (np.diff(labels.asi8) == 1).all():
        unit_by_initial = {unit[0].upper(): unit for unit in UNITS}
        return f"{unit_by_initial.get(labels.freqstr[0], 'period')}s since {labels[0]}"
    if pd.api.types.is_string_dtype(labels.dtype) or format_label(labels[0]) == str(start):
        return ""
    return f"positions, with {labels[0]} as {start}"


def _format_state_names(alphabet: Alphabet) -> list[str]:
    """Return a name for each code, quoted if it resembles a transition, an end or missing."""
    names = [format_label(state) for state in alphabet]
    reserved_names = {".", "end.", *(f"end{name}" for name in names)}
    quoted_names = [
        quote_name(name) if name in reserved_names or ">" in name or '"' in name else name
        for name in names
    ]
    return [*quoted_names, "."]


def _build_scheme_encoder(scheme: EventScheme, alphabet: Alphabet) -> TransitionEncoder:
    validate_choice("kind", scheme, ("transition", "state", "period"))
    names = _format_state_names(alphabet)

    def encode_transition(source: int, target: int) -> list[str]:
        if source == target or scheme == "state":
            return [names[target]]
        if scheme == "period":
            return [f"end{names[source]}", names[target]]
        return [f"{names[source]}>{names[target]}"]

    return encode_transition


def _build_matrix_encoder(matrix: pd.DataFrame, alphabet: Alphabet) -> TransitionEncoder:
    row_by_code, column_by_code = (
        {alphabet.get_code(state, "kind"): index for index, state in enumerate(axis)}
        for axis in matrix.axes
    )
    if (len(row_by_code), len(column_by_code)) != matrix.shape:
        raise InputError(
            "kind lists a state twice.", hint="Give each state one row and one column."
        )

    def encode_transition(source: int, target: int) -> list[str]:
        if source not in row_by_code or target not in column_by_code:
            states = [*alphabet, MISSING]
            raise InputError(
                f"kind has no cell from {format_value(states[source])} to "
                f"{format_value(states[target])}.",
                hint="Give every state a row and a column, as lc.events.transition_matrix does.",
            )
        return _parse_cell(matrix.iloc[row_by_code[source], column_by_code[target]])

    return encode_transition


def _parse_cell(value: Any) -> list[str]:
    """Return the distinct event names in a list, or in a text that separates them by commas."""
    if pd.api.types.is_list_like(value):
        return list(dict.fromkeys(map(format_label, value)))
    tokens = [] if pd.isna(value) else _CELL_TOKEN_REGEX.findall(format_label(value).strip())
    return list(dict.fromkeys(unquote(token) or token.strip() for token in tokens if token.strip()))


def _find_target_states(
    names_by_transition: dict[Transition, list[str]], alphabet: Alphabet
) -> dict[str, Any] | None:
    """Return the events that always lead to one state, or None if a transition has none of them."""
    targets_by_name = defaultdict(set)
    for (_, target), names in names_by_transition.items():
        for name in names:
            targets_by_name[name].add(target)
    states = [*alphabet, MISSING]
    target_states = {
        name: states[min(targets)] for name, targets in targets_by_name.items() if len(targets) == 1
    }
    is_invertible = all(target_states.keys() & names for names in names_by_transition.values())
    return target_states if is_invertible else None
