"""Frequent sequential patterns."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.people import People
from lifecourse.events._constraints import Counting, TimeConstraints
from lifecourse.events._mining.closed_maximal import drop_subpatterns
from lifecourse.events._mining.counters import PatternCounter
from lifecourse.events._mining.prefix_growth import PatternMiner
from lifecourse.events._mining.support import DEFAULT_MIN_SUPPORT, compute_min_weight
from lifecourse.events._mining.trie import stack_patterns
from lifecourse.events._patterns import Patterns, build_patterns
from lifecourse.events._sequences import Events, validate_events
from lifecourse.events._timeline import check_event_memory

_DEFAULT_MAX_PATTERNS = 200_000


@public
def frequent(
    events: Events,
    *,
    min_support: float | None = None,
    min_count: float | None = None,
    top: int | None = None,
    max_length: int | None = None,
    keep: Literal["all", "closed", "maximal"] = "all",
    counting: Counting = "people",
    min_gap: float | None = None,
    max_gap: float | None = None,
    window: float | None = None,
    min_age: float | None = None,
    max_age: float | None = None,
    max_end_age: float | None = None,
    max_patterns: int = _DEFAULT_MAX_PATTERNS,
    threads: int | None = None,
) -> Patterns:
    """Mine the frequent subsequences of event sequences. In R: `seqefsub`.

    Parameters
    ----------
    events
        The event sequences.
    min_support, min_count, top
        Keep the patterns that at least this weighted proportion of people have, those with at
        least this `count`, or this many of the most frequent. If all three are None, `min_support`
        is 0.05.
    max_length
        The maximum number of events in a pattern.
    keep
        "closed" drops each pattern that is contained in a longer one with as high a count.
        "maximal" drops each pattern that is contained in any longer frequent pattern.
    counting
        What `count` counts: "people" who have the pattern (COBJ); "windows" of length `window`
        that contain it (CWIN); "minimal_windows", which contain no shorter occurrence (CMINWIN);
        all "occurrences" (CDIST_O); or "disjoint" occurrences, earliest first (CDIST).
    min_gap, max_gap
        The bounds on the time from one step to the next. All time constraints are inclusive.
    window
        The maximum time from the first step to the last.
    min_age, max_age, max_end_age
        The earliest and latest time of the first step, and the latest time of the last step.
    max_patterns
        Raise `LimitError` if the search finds more patterns than this.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Patterns
        The patterns by descending count, and then by ascending length.

    References
    ----------
    Joshi, Karypis and Kumar (2001). A universal formulation of sequential patterns.

    Examples
    --------
    >>> import lifecourse as lc
    >>> events = lc.events.from_strings(["(A)-1-(B,C)", "(A)-5-(B)", "(C)"])
    >>> frequent(events, min_count=2).table["pattern"].tolist()
    ['(A)', '(B)', '(C)', '(A)-(B)']
    """
    validate_events(events)
    validate_choice("keep", keep, ("all", "closed", "maximal"))
    constraints = TimeConstraints(min_gap, max_gap, window, min_age, max_age, max_end_age)
    counting = constraints.resolve_counting(counting)
    if min_support is None and min_count is None:
        if top is None:
            min_support = DEFAULT_MIN_SUPPORT
        elif keep == "maximal":
            raise InputError(
                t"{Argument('keep', 'maximal')} needs a threshold.",
                hint=t"Pass {Argument('min_support')} or {Argument('min_count')}.",
            )
    min_weight = compute_min_weight(min_support, events)
    count_threshold = 0 if min_count is None else validate_number("min_count", min_count)
    length_limit = np.inf if max_length is None else validate_count("max_length", max_length)
    max_patterns = validate_count("max_patterns", max_patterns)
    top = None if top is None else validate_count("top", top)
    if top is not None and top > max_patterns:
        raise LimitError(
            t"{Argument('top', top)} exceeds {Argument('max_patterns', max_patterns)}.",
            hint="Change one of them.",
        )

    counter = PatternCounter(events, stack_patterns([]), constraints, counting)
    distinct_events = _deduplicate_events(counter)
    miner = PatternMiner(
        replace(counter, events=distinct_events),
        np.arange(len(distinct_events)),
        distinct_events.weights,
        min_weight=min_weight,
        min_count=count_threshold * (1 - TIE_TOLERANCE),
        max_length=length_limit,
        max_patterns=max_patterns,
    )
    if keep == "all":
        items, totals = miner.mine_patterns(top)
    elif keep == "closed" and top is not None:
        items, totals = miner.mine_top_closed(top)
    else:
        items, totals = miner.mine_patterns(None)
        items, totals = drop_subpatterns(items, totals, len(events.names), closed=keep == "closed")
    options = {
        "min_support": min_support,
        "min_count": min_count,
        "top": top,
        "max_length": max_length,
        "keep": None if keep == "all" else keep,
    }
    return build_patterns(replace(counter, items=items[:top]), totals[:, :top], options)


def _deduplicate_events(counter: PatternCounter) -> Events:
    """Return each distinct sequence once, stored in scan order for cache locality."""
    events = counter.events
    unique_weights = counter.distinct.sum_weights(events.weights)
    has_weight = unique_weights > 0
    rows = counter.distinct.representative_rows[has_weight]
    check_event_memory(int(events.timeline.count_events(rows).sum()), 40, "Mining")
    design = SampleDesign(unique_weights[has_weight], "frequency")  # so that they are not rescaled
    people = replace(People.from_ids(pd.RangeIndex(len(rows))), design=design)
    return replace(
        events, timeline=events.timeline.take(rows), people=people, ends=events.ends[rows]
    )
