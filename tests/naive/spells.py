"""Overlap resolution by listing the active spells of each person on each day."""

from collections import defaultdict
from typing import NamedTuple


class Spell(NamedTuple):
    """A spell that includes both `start` and `end`."""

    id: int
    state: str
    start: int
    end: int


def list_active_spells(spells):
    """Return the indices of the spells that cover each (id, day)."""
    indices_by_day = defaultdict(list)
    for index, spell in enumerate(spells):
        for day in range(spell.start, spell.end + 1):
            indices_by_day[spell.id, day].append(index)
    return indices_by_day


def resolve_day(active_spells, rule):
    """Return the state of a day, or None if `rule` leaves a tie between different states."""
    if rule == "combine":
        return "+".join(sorted({spell.state for spell in active_spells}))

    def get_rank(spell):
        if rule == "latest":
            return -spell.start, spell.end
        priorities = rule or []
        return priorities.index(spell.state) if spell.state in priorities else len(priorities)

    min_rank = min(map(get_rank, active_spells))
    states = {spell.state for spell in active_spells if get_rank(spell) == min_rank}
    return states.pop() if len(states) == 1 else None


def resolve_days(spells, rule):
    """Return `resolve_day` for each (id, day) that a spell covers."""
    return {
        key: resolve_day([spells[index] for index in indices], rule)
        for key, indices in list_active_spells(spells).items()
    }


def count_overlapping_spells(spells):
    """Return the number of spells that have a day in common with another of the same person."""
    overlaps = (indices for indices in list_active_spells(spells).values() if len(indices) > 1)
    return len(set().union(*overlaps))
