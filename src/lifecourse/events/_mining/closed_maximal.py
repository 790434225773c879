"""Reduce frequent patterns to the closed or the maximal ones."""

from functools import partial

import numpy as np

from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.events._constraints import TimeConstraints
from lifecourse.events._mining.trie import ItemArray, PatternTrie, iterate_tries
from lifecourse.events._mining.trie_matcher import (
    PRESENCE,
    MatchSettings,
    iterate_matches,
    plan_blocks,
)
from lifecourse.events._timeline import Timeline


def drop_subpatterns(
    items: ItemArray, totals: FloatArray, event_type_count: int, *, closed: bool
) -> tuple[ItemArray, FloatArray]:
    """Drop each pattern that is contained in another; if `closed`, in one with as high a count.

    Containment is tested by matching the patterns against themselves, as if each were a sequence.
    """
    pattern_indices, columns = np.nonzero(items >= 0)
    step_numbers = np.cumsum(items % 2 == 0, axis=1)[pattern_indices, columns]
    codes = items[pattern_indices, columns] // 2
    timeline = Timeline.from_events(pattern_indices, step_numbers, codes, len(items))
    rows = np.arange(len(items))
    settings = MatchSettings.from_constraints(PRESENCE, TimeConstraints())
    counts = totals[1]
    is_subsumed = np.zeros(len(items), bool)

    def mark_subsumed(trie: PatternTrie, pattern_by_node: IndexArray, block: slice) -> None:
        for batch_rows, batch in iterate_matches(timeline, rows[block], trie, settings):
            subpatterns = pattern_by_node[batch.nodes]
            superpatterns = np.repeat(rows[block][batch_rows], np.diff(batch.offsets))
            drop_mask = (subpatterns >= 0) & (subpatterns != superpatterns)
            if closed:
                drop_mask &= counts[superpatterns] >= counts[subpatterns] * (1 - TIE_TOLERANCE)
            is_subsumed[subpatterns[drop_mask]] = True

    for chunk, trie in iterate_tries(items, event_type_count):
        run_blocks(
            partial(mark_subsumed, trie, trie.map_nodes_to_patterns(chunk.start)),
            plan_blocks(timeline, rows, trie),
            description="Comparing patterns",
        )
    return items[~is_subsumed], totals[:, ~is_subsumed]
