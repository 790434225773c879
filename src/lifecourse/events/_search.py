"""Count the patterns that the user specifies."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import to_list
from lifecourse._core.public_api import public
from lifecourse.events._constraints import Counting, TimeConstraints
from lifecourse.events._mining.counters import PatternCounter
from lifecourse.events._mining.trie import ItemArray, stack_patterns
from lifecourse.events._notation import NotationParser, parse_pattern
from lifecourse.events._patterns import Patterns, build_patterns
from lifecourse.events._sequences import Events, validate_events


@public
def search(
    events: Events,
    patterns: str | Iterable[str] | Patterns,
    *,
    counting: Counting | None = None,
    min_gap: float | None = None,
    max_gap: float | None = None,
    window: float | None = None,
    min_age: float | None = None,
    max_age: float | None = None,
    max_end_age: float | None = None,
    threads: int | None = None,
) -> Patterns:
    """Count specified patterns, such as "(left,union)-(child)". In R: `seqefsub(str.subseq=)`.

    Parameters
    ----------
    events
        The event sequences.
    patterns
        One or more texts, in which brackets enclose simultaneous events and a dash means "later",
        with any events in between. Or `Patterns` from other data, whose time constraints and
        counting method apply unless they are passed here.
    counting
        The counting method, as in `frequent`. By default "people".
    min_gap, max_gap, window, min_age, max_age, max_end_age
        The time constraints, as in `frequent`.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Patterns
        The patterns in the order of `patterns`. `.by_person()` gives each person's values.

    Examples
    --------
    >>> import lifecourse as lc
    >>> events = lc.events.from_strings(["(A)-2-(B)-1-(A)", "(B)-4-(A)"])
    >>> search(events, "(B)-(A)").by_person("age").iloc[:, 0].tolist()
    [2.0, 0.0]
    """
    validate_events(events)
    constraints = TimeConstraints(min_gap, max_gap, window, min_age, max_age, max_end_age)
    if isinstance(patterns, Patterns):
        source_counter = patterns._counter
        if not isinstance(source_counter, PatternCounter):
            raise InputError("patterns holds episodes.", hint="Count them with lc.events.episodes.")
        constraints = replace(source_counter.constraints, **constraints.to_dict())
        counting = counting or source_counter.counting
        patterns = patterns.table["pattern"]
    item_rows = [_encode_pattern(text, events) for text in to_list(patterns)]
    if not item_rows:
        raise InputError("patterns is empty.", hint="Pass one or more, such as '(A)-(B)'.")
    counting = constraints.resolve_counting("people" if counting is None else counting)
    counter = PatternCounter(events, stack_patterns(item_rows), constraints, counting)
    return build_patterns(counter, counter.compute_totals(events.weights), {})


def _encode_pattern(text: object, events: Events) -> ItemArray:
    """Return the pattern `text` as a matrix with one row of items."""
    if not isinstance(text, str):
        raise InputError(
            f"patterns must be texts such as '(A)-(B)', not {type(text).__name__}.",
            hint="For an Episode, use lc.events.episodes.",
        )
    items = []
    for step in parse_pattern(text):
        codes = set()
        for name, position in step.items():
            code = events._name_matcher.find_index(name)
            if code is None:
                hint = suggest_choice(name, events.names)
                cause = f"{format_value(name)} is not an event in the data. {hint}"
                NotationParser.from_pattern(text).raise_error(cause, position)
            codes.add(code)
        first_code, *simultaneous_codes = sorted(codes)
        items += [2 * first_code, *(2 * code + 1 for code in simultaneous_codes)]
    return np.array([items], np.int32)
