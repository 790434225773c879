"""The classification tree of the next state (Ritschard and Oris 2005)."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse._sample.design import SampleDesign
from lifecourse._stats.formula import Terms
from lifecourse.data.channels import SequenceData, to_channel_dict
from lifecourse.data.sequences import Sequences
from lifecourse.markov._observations import ObservationSummary
from lifecourse.survival._data.histories import make_unique_name
from lifecourse.trees._builder import grow_tree, validate_max_depth
from lifecourse.trees._mobility.criterion import MobilityCriterion
from lifecourse.trees._mobility.design_effect import TransitionOutcomes
from lifecourse.trees._mobility.lagged_predictors import LagSpecification, TransitionRuns
from lifecourse.trees._mobility.result import MobilityTree
from lifecourse.trees._predictors import Predictor, encode_predictors
from lifecourse.trees._presort import PresortedRows
from lifecourse.trees._pruning import PruningPath


@public
def mobility(
    seqs: SequenceData,
    predictors: Terms | None = None,
    *,
    lags: int = 1,
    at: Hashable = None,
    by_position: bool = False,
    channel: Any = None,
    skip: int | None = None,
    min_transitions: int = 30,
    max_depth: int = 6,
    alpha: float = 0.01,
) -> MobilityTree:
    """Partition transitions by the lagged states and covariates that best predict the next state.

    A split's statistic is G² = 2 Σ n ln(n / e) over its two sides and the states. As in CHAID
    (Kass 1980), the split with the smallest adjusted p-value is made, and each leaf is a row of
    transition rates. Unlike in CHAID, every split is binary.

    Parameters
    ----------
    seqs, channel
        With `Channels`, name the one to model; the lagged states of the others are predictors too.
    predictors
        Covariates, as "sex + age" or a list. Missing values form a level that may join either side.
    lags
        How many earlier states are predictors, named "state[t-1]" and so on.
    at
        Model only the state at this time. By default all times are pooled.
    by_position
        Whether the modelled state's position, counted from 1, is a predictor.
    skip
        Model only the states whose `skip` previous positions are all observed; by default `lags`,
        as in `markov.chain`. With fewer, an unobserved lagged state is a missing value.
    min_transitions
        The minimum number of observed transitions in a leaf.
    max_depth
        The maximum number of splits above a leaf.
    alpha
        A split is made only if its p-value is at most this. The p-value is adjusted for the search,
        for sampling weights, and for the correlation between one person's transitions.

    Returns
    -------
    MobilityTree
        The tree, with each leaf's `transitions` and a Markov `model`.

    References
    ----------
    Ritschard and Oris (2005), for mobility trees.

    Kass (1980), for CHAID.

    Rao and Scott (1981, 1984), for the design effects.

    Examples
    --------
    >>> import lifecourse as lc
    >>> tree = mobility(lc.from_strings(["a-a-b-b"] * 40))
    >>> tree.rules().tolist(), tree.transitions["b"].tolist()
    (['state[t-1] is a', 'state[t-1] is b'], [0.5, 1.0])
    """
    channels = to_channel_dict(seqs)
    people = seqs.people
    _validate_channel(channels, channel)
    target = channels[channel]
    lags = validate_count("lags", lags, minimum=0)
    if lags >= len(target.times):
        raise InputError(
            t"{Argument('lags', lags)} must be below the number of positions, {len(target.times)}."
        )
    min_transitions = validate_count("min_transitions", min_transitions)
    max_depth = validate_max_depth(max_depth)
    alpha = validate_number("alpha", alpha, positive=True, maximum=1)
    covariates: list[Predictor] = []
    notes: list[str] = []
    if predictors is not None:
        covariates, notes = encode_predictors(people.covariates, predictors, people)
    covariate_names = [covariate.name for covariate in covariates]
    specification = LagSpecification(
        alphabets={name: sequences.alphabet for name, sequences in channels.items()},
        target_channel=channel,
        target_position=None if at is None else _find_position(target.times, at),
        lag_count=lags,
        skip=lags if skip is None else validate_count("skip", skip, minimum=0),
        position_name=make_unique_name("position", people.covariates.columns)
        if by_position
        else None,
    )
    _validate_predictor_names(specification.predictor_names, covariate_names)
    summary = _summarize_observations(target, specification)
    if summary.excluded_count:
        notes.append(
            f"Left out {format_count(summary.excluded_count, 'state')} for lack of "
            f"{format_count(specification.skip, 'earlier state')}."
        )

    sort_keys: list[AnyArray] = [people.weights, *(covariate.codes for covariate in covariates)]
    content_order = np.lexsort([*sort_keys, seqs.distinct.inverse_indices])
    channel_codes = {name: sequences.codes[content_order] for name, sequences in channels.items()}
    runs = specification.find_runs(channel_codes)
    predictor_count = len(specification.predictor_names) + len(covariates)
    check_memory(
        len(runs.lengths) * (120.0 + 32 * predictor_count),
        job="The tree",
        hint=t"Lower {Argument('lags')}, or use a random sample.",
    )
    person_rows = content_order[runs.person_indices]
    run_predictors = [
        specification.build_predictor(name, channel_codes, runs.person_indices, runs.positions)
        for name in specification.predictor_names
    ]
    run_predictors += [covariate.take(person_rows) for covariate in covariates]
    next_states = channel_codes[channel][runs.person_indices, runs.positions]
    outcomes = _build_outcomes(people.design, person_rows, runs, next_states, covariate_names)
    criterion = MobilityCriterion(
        outcomes,
        runs,
        state_count=len(target.alphabet),
        min_transitions=min_transitions,
        alpha=alpha,
    )
    presorted = PresortedRows.from_predictors(run_predictors)
    nodes = grow_tree(presorted, criterion, outcomes.observed, max_depth)
    return MobilityTree(
        nodes=nodes,
        _pruning_path=PruningPath.from_cost_complexity(nodes),
        notes=tuple(notes),
        _data=seqs,
        _content_order=content_order,
        _specification=specification,
        _summary=summary,
        node_counts=criterion.node_counts,
    )


def _validate_channel(channels: dict[str | None, Sequences], channel: str | None) -> None:
    if None in channels and channel is not None:
        raise InputError(t"{Argument('channel', channel)} needs Channels, but seqs has only one.")
    if None not in channels and channel is None:
        raise InputError(
            f"seqs has the channels {format_values(channels)}.",
            hint=t"Say which channel to model with {Argument('channel')}.",
        )
    validate_choice("channel", channel, channels)


def _find_position(times: pd.Index, at: Hashable) -> int:
    labels = [format_label(time) for time in times]
    validate_choice("at", format_label(at), labels)
    return labels.index(format_label(at))


def _validate_predictor_names(
    derived_names: list[Hashable], covariate_names: list[Hashable]
) -> None:
    if not derived_names and not covariate_names:
        raise InputError(
            t"With {Argument('lags', 0)} there is nothing to split by.",
            hint=t"Name some {Argument('predictors')}.",
        )
    if duplicates := [name for name in covariate_names if name in derived_names]:
        raise InputError(
            f"The covariate {format_values(duplicates)} has the name of a lagged state.",
            hint="Rename it.",
        )


def _summarize_observations(seqs: Sequences, specification: LagSpecification) -> ObservationSummary:
    """Count the observations in the same way as every Markov model does."""
    position = specification.target_position
    skip = specification.skip
    if position is None:
        return ObservationSummary.from_data(seqs, skip)
    if position < skip:
        raise InputError(
            t"{Argument('at', seqs.times[position])} has only "
            t"{format_count(position, 'position')} before it.",
            hint=t"Choose a later time, or lower {Argument('lags')}.",
        )
    window = seqs.window(seqs.times[position - skip], seqs.times[position])
    summary = ObservationSummary.from_data(window, skip)
    is_observed = seqs.codes[:, position] < len(seqs.alphabet)
    observed_count = int(seqs.people.design.get_observation_counts() @ is_observed)
    return replace(
        summary, times=seqs.times, excluded_count=observed_count - summary.observation_count
    )


def _build_outcomes(
    design: SampleDesign,
    person_rows: IndexArray,
    runs: TransitionRuns,
    next_states: AnyArray,
    covariate_names: list[Hashable],
) -> TransitionOutcomes:
    """Return the outcome of each run, whose person is at `person_rows` of `design`."""
    weights = design.scale_weights()[person_rows] * runs.lengths
    return TransitionOutcomes(
        categories=next_states.astype(np.int32),
        observed=weights,
        exposure=weights,
        observation_weights=design.get_person_weights()[person_rows] / design.get_weight_scale(),
        unit_codes=runs.person_indices,
        unit_frequencies=design.get_observation_counts()[person_rows],
        is_multinomial=True,
        covariate_names=covariate_names,
    )
