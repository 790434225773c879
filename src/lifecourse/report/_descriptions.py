"""The descriptive statistics and panels of a report: all people, each type, and each covariate."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from lifecourse import plot
from lifecourse._core.numeric import sum_by_code, to_proportions
from lifecourse._core.typing import FloatArray
from lifecourse.data.counts import count_states_by_position
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences
from lifecourse.describe._aggregates import rank_by_frequency
from lifecourse.describe._by_group import get_group_rows
from lifecourse.events._notation import parse_pattern
from lifecourse.plot._figure.data_uri import render_panel_data_uri
from lifecourse.plot._figure.style import get_state_colors, get_state_labels
from lifecourse.report._results import StudyResults, get_clustered_sequences

_FREQUENT_SEQUENCE_COUNT = 8
_NAME_SPELL_COUNT = 4
_MAIN_STATE_COUNT = 3
_MIN_TIME_PROPORTION = 0.005
_MIN_SOURCE_PROPORTION = 0.1


@dataclass(frozen=True)
class StateStyle:
    """The label and the colour of a state."""

    label: str
    color: str


@dataclass(frozen=True)
class SpellBar:
    """A spell in the drawing of one sequence, with its `proportion` of the time axis."""

    state: StateStyle
    duration: int
    proportion: float


@dataclass(frozen=True)
class PanelImages:
    """The data URIs of a state distribution plot and an index plot."""

    distribution: str
    index: str


@dataclass(frozen=True)
class TypeProfile:
    """The description of one type.

    Attributes
    ----------
    medoid_spells
        The spells of the medoid, after which the type is named.
    main_states
        The labels of the states in which the type spends most time, with their proportions.
    source_types
        The types of the selected solution from which the members come, with their proportions.
    """

    number: Hashable
    name: str
    people_count: int
    proportion: float
    silhouette: float
    medoid_spells: list[SpellBar]
    main_states: list[tuple[str, float]]
    source_types: list[tuple[int, float]]
    panels: PanelImages


@dataclass(frozen=True, eq=False)
class PatternRow:
    """The states of a pattern, and its support in each type."""

    steps: list[StateStyle]
    supports: FloatArray


@dataclass(frozen=True, eq=False)
class CrosstabRow:
    """A group of a covariate, with its weighted proportion of each type."""

    label: Hashable
    people_count: int
    proportions: FloatArray


def get_state_styles(seqs: Sequences) -> list[StateStyle]:
    """Return the style of each state code, including the missing state only if it occurs."""
    return list(map(StateStyle, get_state_labels(seqs), get_state_colors(seqs), strict=False))


def compute_time_proportions(seqs: Sequences) -> FloatArray:
    """Return each state's proportion of all time, followed by that of the missing state."""
    counts = count_states_by_position(seqs.codes, seqs.people.weights, seqs.alphabet.ended_code)
    return to_proportions(counts.sum(axis=0))


def draw_panels(seqs: Sequences, height: float = 2.1) -> PanelImages:
    """Draw `seqs` in two panels that are `height` inches high."""
    return PanelImages(
        render_panel_data_uri(
            lambda ax: plot.distribution(seqs, legend=False, ax=ax), height=height
        ),
        render_panel_data_uri(
            lambda ax: plot.index(seqs, sort="end", legend=False, ax=ax), height=height
        ),
    )


def find_frequent_sequences(seqs: Sequences) -> list[tuple[list[SpellBar], float]]:
    """Return the spells and the weighted proportion of the most frequent sequences."""
    distinct = seqs.distinct
    order = np.argsort(rank_by_frequency(distinct.weights), kind="stable")
    proportions = to_proportions(distinct.weights)
    return [
        (_get_spell_bars(seqs, distinct.representative_rows[index]), proportions[index])
        for index in order[:_FREQUENT_SEQUENCE_COUNT]
    ]


def build_type_profiles(study: StudyResults) -> dict[int, list[TypeProfile]]:
    """Return the profiles of the types, for each displayed number of types."""
    panel_cache: dict[bytes, PanelImages] = {}  # a type that several solutions have is drawn once
    return {k: _rename_duplicates(_build_profiles(study, k, panel_cache)) for k in study.shown}


def _build_profiles(
    study: StudyResults, k: int, panel_cache: dict[bytes, PanelImages]
) -> list[TypeProfile]:
    seqs = get_clustered_sequences(study)
    typology = study.solutions[k]
    silhouettes = study.type_silhouettes(k)
    selected_labels = study.typology.labels.to_numpy()
    medoid_rows = seqs.people.get_row_indices(typology.medoids, "medoid")
    styles = get_state_styles(seqs)
    rows_by_type = get_group_rows(seqs.people, typology)[1]
    profiles = []
    for (number, rows), medoid_row in zip(rows_by_type.items(), medoid_rows, strict=True):
        members = seqs.take(rows)
        spells = _get_spell_bars(seqs, medoid_row)
        time_proportions = compute_time_proportions(members)
        main_codes = np.argsort(-time_proportions, kind="stable")[:_MAIN_STATE_COUNT]
        source_weights = sum_by_code(
            selected_labels[rows], members.people.weights, len(study.typology) + 1
        )
        cache_key = rows.tobytes()
        if cache_key not in panel_cache:
            panel_cache[cache_key] = draw_panels(members)
        profile = TypeProfile(
            number=number,
            name=_format_type_name(spells),
            people_count=typology.table["people"][number],
            proportion=typology.table["share"][number],
            silhouette=silhouettes.get(number, np.nan),
            medoid_spells=spells,
            main_states=[
                (styles[code].label, time_proportions[code])
                for code in main_codes
                if time_proportions[code] >= _MIN_TIME_PROPORTION
            ],
            source_types=[
                (source_number, proportion)
                for source_number, proportion in enumerate(to_proportions(source_weights))
                if proportion >= _MIN_SOURCE_PROPORTION
            ],
            panels=panel_cache[cache_key],
        )
        profiles.append(profile)
    return profiles


def _rename_duplicates(profiles: list[TypeProfile]) -> list[TypeProfile]:
    """Add the spells' durations to each name that several types have."""
    name_counts = Counter(profile.name for profile in profiles)
    return [
        replace(profile, name=_format_type_name(profile.medoid_spells, with_durations=True))
        if name_counts[profile.name] > 1
        else profile
        for profile in profiles
    ]


def _get_spell_bars(seqs: Sequences, row: int) -> list[SpellBar]:
    spells = RunLengths.from_codes(seqs.codes[[row]], seqs.alphabet.ended_code)
    styles = get_state_styles(seqs)
    return [
        SpellBar(styles[code], int(duration), duration / len(seqs.times))
        for code, duration in zip(spells.states, spells.durations, strict=True)
    ]


def _format_type_name(spells: Sequence[SpellBar], *, with_durations: bool = False) -> str:
    """Return the longest spells in their order, such as "school → work"."""
    indices = sorted(range(len(spells)), key=lambda index: -spells[index].duration)
    longest = [spells[index] for index in sorted(indices[:_NAME_SPELL_COUNT])]
    if with_durations:
        return " → ".join(f"{spell.state.label} ({spell.duration})" for spell in longest)
    labels = [label for label, _ in groupby(spell.state.label for spell in longest)]
    if len(labels) > 1:
        return " → ".join(labels)
    return f"{'mostly' if len(spells) > 1 else 'always'} {labels[0]}"


def select_type_patterns(study: StudyResults) -> dict[int, list[PatternRow]]:
    """Return, for each type, the patterns whose support most exceeds their overall support."""
    if study.patterns is None:
        return {}
    spec = study.specification
    seqs = get_clustered_sequences(study)
    comparison = study.patterns.compared
    source = study.patterns.events.state_source
    assert source is not None
    assert source.target_states is not None
    styles = get_state_styles(seqs)
    code_by_event = {
        event: seqs.alphabet.get_code(state) for event, state in source.target_states.items()
    }
    supports = comparison.frequencies.reindex(columns=study.typology.table.index)
    rows: dict[int, list[PatternRow]] = {number: [] for number in supports.columns}
    for number, residuals in comparison.residuals.items():
        excess = (supports[number] - comparison.table["support"].to_numpy()).round(9)
        is_typical = (residuals >= spec.min_pattern_residual) & (excess >= spec.min_pattern_excess)
        ranking = excess[is_typical].sort_values(ascending=False, kind="stable")
        for pattern in ranking.index[: spec.patterns_per_type]:
            steps = [styles[code_by_event[event]] for (event,) in parse_pattern(pattern)]
            rows[number].append(PatternRow(steps, np.asarray(supports.loc[pattern])))
    return rows


def tabulate_types(study: StudyResults, covariate: Hashable) -> list[CrosstabRow]:
    """Return the distribution of types in each group of `covariate`, or in its quartiles."""
    people = get_clustered_sequences(study).people
    values = people.covariates[covariate]
    if study.specification.is_continuous(values):
        values = _cut_at_quartiles(values)
    type_codes = study.typology.labels.to_numpy() - 1
    table = []
    for label, rows in get_group_rows(people, values)[1].items():
        totals = sum_by_code(type_codes[rows], people.weights[rows], len(study.typology))
        table.append(CrosstabRow(label, people.design.count_people(rows), to_proportions(totals)))
    return table


def _cut_at_quartiles(values: pd.Series) -> pd.Series:
    """Return each value's quartile, labelled with the range of the values in it."""
    quartiles = pd.qcut(values, 4, duplicates="drop")
    ranges = values.groupby(quartiles, observed=True).agg(["min", "max"])
    labels = [f"{low:.10g} to {high:.10g}" for low, high in ranges.to_numpy()]
    return pd.cut(values, [-np.inf, *ranges["max"]], labels=labels)
