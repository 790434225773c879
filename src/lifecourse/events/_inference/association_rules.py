"""Sequential association rules: people who have the premise later have the conclusion."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_number
from lifecourse.events._inference.rule_measures import Rules, build_rule_table, sort_rules
from lifecourse.events._mining.counters import AnyCounter, EpisodeCounter, PatternCounter
from lifecourse.events._mining.support import compute_min_weight
from lifecourse.events._mining.trie import ItemArray
from lifecourse.events._notation import format_patterns
from lifecourse.events._parallel import parallel
from lifecourse.events._patterns import Patterns, validate_patterns
from lifecourse.events._sequences import Events

_MAX_PAIR_COUNT = 1_000_000
_MAX_EPISODE_PAIR_COUNT = 10_000
_CELLS_PER_BLOCK = 20_000_000
_BYTES_PER_PAIR = 64
_BYTES_PER_RULE = 300
_BYTES_PER_ITEM = 24
_SELECTION_HINT = "Select fewer patterns, as in patterns[:100]."


@public
def rules(
    patterns: Patterns,
    *,
    min_confidence: float = 0,
    across: bool = False,
    threads: int | None = None,
) -> Rules:
    """Split each pattern between any two steps, into a premise and a conclusion that follows it.

    The premise, the conclusion and the pattern are counted under the patterns' time constraints,
    except that `max_age` does not apply to the conclusion.

    Parameters
    ----------
    patterns
        The result of `frequent` or `search`.
    min_confidence
        The minimum proportion of the people with the premise who then have the conclusion.
    across
        For patterns of `parallel` life courses, whether to keep only the rules whose premise is
        entirely in one course and whose conclusion is entirely in another.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Rules
        The rules by descending intensity.

    Examples
    --------
    >>> import lifecourse as lc
    >>> events = lc.events.from_strings(["(A)-1-(B)", "(A)-3-(B)", "(A)", "(C)"])
    >>> result = rules(lc.events.frequent(events, min_count=2))
    >>> result.table[["premise", "conclusion", "confidence", "lift"]].round(2).values.tolist()
    [['(A)', '(B)', 0.67, 1.33]]
    """
    validate_patterns(patterns)
    min_confidence = validate_number("min_confidence", min_confidence, maximum=1)
    counter = patterns._counter
    events = patterns.events
    if not isinstance(counter, PatternCounter):
        raise InputError(
            "Episodes cannot be split into a premise and a conclusion.",
            hint="Pair them with lc.events.rules_between.",
        )
    if across and not events.courses:
        raise InputError(
            t"{Argument('across', True)} needs patterns of events from lc.events.parallel."
        )
    pattern_indices, premise_items, conclusion_items = _split_patterns(counter.items)
    if across:
        premise_channels = _get_channel_codes(premise_items, events)
        conclusion_channels = _get_channel_codes(conclusion_items, events)
        keep_mask = (premise_channels >= 0) & (conclusion_channels >= 0)
        keep_mask &= premise_channels != conclusion_channels
        pattern_indices = pattern_indices[keep_mask]
        premise_items = premise_items[keep_mask]
        conclusion_items = conclusion_items[keep_mask]
    premises = replace(counter, items=premise_items)
    conclusions = _remove_max_age(replace(counter, items=conclusion_items))
    supports, counts = patterns.table[["support", "count"]].to_numpy(float)[pattern_indices].T
    table = build_rule_table(
        counter,
        premise_texts=format_patterns(premise_items, events.names),
        conclusion_texts=format_patterns(conclusion_items, events.names),
        premise_counts=premises.compute_totals(events.weights)[1],
        conclusion_counts=conclusions.compute_totals(events.weights)[1],
        joint_totals=np.array([supports * events._sample_size, counts]),
    )
    result = Rules(table, premises, conclusions, counter.take(pattern_indices))
    return sort_rules(result, min_confidence)


@public
def rules_between(
    premises: Patterns,
    conclusions: Patterns,
    *,
    ordered: bool = True,
    min_support: float | None = None,
    min_confidence: float = 0,
    threads: int | None = None,
) -> Rules:
    """Pair each premise with each conclusion, and count the pairs.

    Parameters
    ----------
    premises, conclusions
        Patterns or episodes. They may come from different life courses with the same ids, such as
        two domains or two partners.
    ordered
        Whether the conclusion must follow the premise, and not only occur at some time. Two
        ordered patterns are concatenated into one, to which their time constraints apply.
    min_support, min_confidence
        The minimum proportion of all people, and of those with the premise, who have both.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Rules
        The rules by descending intensity, without the pairs that no person has.
    """
    validate_patterns(premises, "premises")
    validate_patterns(conclusions, "conclusions")
    min_confidence = validate_number("min_confidence", min_confidence, maximum=1)
    min_weight = compute_min_weight(min_support, premises.events)
    first, second = premises._counter, conclusions._counter
    if first.events is not second.events:
        merged = parallel({"premises": first.events, "conclusions": second.events})
        second = second.with_events(merged, code_offset=len(first.events.names))
        first = first.with_events(merged)
    _validate_pairs(first, second, ordered=ordered)
    pair_count = len(first) * len(second)
    max_length = _get_max_length(premises) + _get_max_length(conclusions)
    item_count = max_length if ordered else 0
    check_memory(
        pair_count * (_BYTES_PER_PAIR + _BYTES_PER_ITEM * item_count),
        job=f"Counting {pair_count:,} pairs of patterns",
        hint=_SELECTION_HINT,
    )
    first_indices, second_indices = np.divmod(np.arange(pair_count), max(len(second), 1))

    joint_patterns: AnyCounter | None
    if not ordered:
        joint_patterns = None
    elif isinstance(first, PatternCounter) and isinstance(second, PatternCounter):
        second = _remove_max_age(second)
        joint_patterns = _concatenate_patterns(first, second, first_indices, second_indices)
    else:
        joint_patterns = _concatenate_episodes(
            first.to_episode_counter(), second.to_episode_counter(), first_indices, second_indices
        )
    weights = first.events.weights
    if joint_patterns is None:
        joint_totals = np.tile(_sum_cooccurrences(first, second).ravel(), (2, 1))
    else:
        joint_totals = joint_patterns.compute_totals(weights)

    selected_pairs = np.flatnonzero(joint_totals[0] >= min_weight)
    _check_rule_memory(len(selected_pairs), max_length)
    first_indices = first_indices[selected_pairs]
    second_indices = second_indices[selected_pairs]
    table = build_rule_table(
        first,
        premise_texts=premises.table["pattern"].iloc[first_indices].tolist(),
        conclusion_texts=conclusions.table["pattern"].iloc[second_indices].tolist(),
        premise_counts=first.compute_totals(weights)[1, first_indices],
        conclusion_counts=second.compute_totals(weights)[1, second_indices],
        joint_totals=joint_totals[:, selected_pairs],
    )
    if joint_patterns is not None:
        joint_patterns = joint_patterns.take(selected_pairs)
    result = Rules(table, first.take(first_indices), second.take(second_indices), joint_patterns)
    return sort_rules(result, min_confidence)


def _validate_pairs(first: AnyCounter, second: AnyCounter, *, ordered: bool) -> None:
    """Raise an error if the counting methods or the number of pairs is not supported."""
    has_episodes = isinstance(first, EpisodeCounter) or isinstance(second, EpisodeCounter)
    if (has_episodes or not ordered) and {first.counting, second.counting} != {"people"}:
        raise InputError(
            "Unordered rules and rules with episodes count people.",
            hint=t"Find the patterns with {Argument('counting', 'people')}.",
        )
    max_pair_count = _MAX_EPISODE_PAIR_COUNT if ordered and has_episodes else _MAX_PAIR_COUNT
    if len(first) * len(second) > max_pair_count:
        raise LimitError(
            f"{len(first):,} premises and {len(second):,} conclusions exceed the limit of "
            f"{max_pair_count:,} pairs.",
            hint=_SELECTION_HINT,
        )


def _get_max_length(patterns: Patterns) -> int:
    return int(patterns.table["length"].to_numpy().max(initial=0))


def _check_rule_memory(rule_count: int, max_length: int) -> None:
    check_memory(
        rule_count * (_BYTES_PER_RULE + _BYTES_PER_ITEM * max_length),
        job=f"A table of {rule_count:,} rules",
        hint=_SELECTION_HINT,
    )


def _split_patterns(items: ItemArray) -> tuple[IndexArray, ItemArray, ItemArray]:
    """Return, for each boundary between two steps, its pattern and the items before and after."""
    starts_step = (items >= 0) & (items % 2 == 0)
    pattern_indices, last_premise_columns = np.nonzero(starts_step[:, 1:])
    _check_rule_memory(len(pattern_indices), items.shape[1])
    rule_items = items[pattern_indices]
    columns = np.arange(items.shape[1])
    premise_lengths = last_premise_columns[:, None] + 1
    premise_items = np.where(columns < premise_lengths, rule_items, -1)
    padded_items = np.hstack([rule_items, np.full_like(rule_items, -1)])
    conclusion_items = np.take_along_axis(padded_items, columns + premise_lengths, axis=1)
    return pattern_indices, premise_items, conclusion_items


def _remove_max_age(counter: PatternCounter) -> PatternCounter:
    """Remove `max_age`, which constrains the start of a premise and not of its conclusion."""
    return replace(counter, constraints=replace(counter.constraints, max_age=None))


def _get_channel_codes(items: ItemArray, events: Events) -> IndexArray:
    """Return the code of the life course of each pattern's events, or -1 if they have several."""
    item_channels = pd.factorize(pd.Index(events.courses))[0][items // 2]
    has_one_channel = ((item_channels == item_channels[:, :1]) | (items < 0)).all(axis=1)
    return np.where(has_one_channel, item_channels[:, 0], -1)


def _concatenate_patterns(
    first: PatternCounter,
    second: PatternCounter,
    first_indices: IndexArray,
    second_indices: IndexArray,
) -> PatternCounter:
    has_same_constraints = _remove_max_age(first).constraints == second.constraints
    if not has_same_constraints or first.counting != second.counting:
        raise InputError(
            "premises and conclusions were found with different time constraints or counting "
            "methods.",
            hint=t"Use the same for both, or pass {Argument('ordered', False)}.",
        )
    items = np.hstack([first.items[first_indices], second.items[second_indices]])
    column_order = np.argsort(items < 0, axis=1, kind="stable")  # puts the padding last
    return replace(first, items=np.take_along_axis(items, column_order, axis=1))


def _concatenate_episodes(
    first: EpisodeCounter,
    second: EpisodeCounter,
    first_indices: IndexArray,
    second_indices: IndexArray,
) -> EpisodeCounter:
    episodes = []
    for first_index, second_index in zip(first_indices, second_indices, strict=True):
        first_codes, first_constraints = first.episodes[first_index]
        second_codes, second_constraints = second.episodes[second_index]
        constraints = first_constraints.concatenate(second_constraints)
        episodes.append((np.append(first_codes, second_codes), constraints))
    return replace(first, episodes=episodes)


def _sum_cooccurrences(first: AnyCounter, second: AnyCounter) -> FloatArray:
    """Return the weight of the people who have both `first[i]` and `second[j]`, as a matrix."""
    events = first.events
    distinct = events._distinct_by_time
    pattern_count = len(first) + len(second)
    blocks = split_range(len(distinct), _CELLS_PER_BLOCK // (pattern_count + 1))
    check_memory(
        10 * pattern_count * blocks[0].stop,
        job=f"Cross-tabulating {pattern_count:,} patterns",
        hint=_SELECTION_HINT,
    )
    unique_weights = distinct.sum_weights(events.weights)
    unweighted_events = events.with_weights(None)  # `take` rejects a block whose weights are all 0
    totals = np.zeros((len(first), len(second)))
    for block in blocks:
        block_events = unweighted_events.take(distinct.representative_rows[block])
        has_first = first.with_events(block_events).tabulate_by_person("presence")
        has_second = second.with_events(block_events).tabulate_by_person("presence")
        totals += (has_first.T * unique_weights[block]) @ has_second
    return totals
