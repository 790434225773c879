"""Durations from state sequences. Position t is an observation at time t."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_people, format_values
from lifecourse._core.messages import Argument, Message, MessageLike
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse._parsing.time_labels import parse_label_times
from lifecourse._sample.people import PerPerson
from lifecourse.data.channels import Channels
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.survival._data.builder import HistoriesBuilder, to_name_list
from lifecourse.survival._data.histories import Histories


class _EpisodeRows(NamedTuple):
    """Each row's person, its first and last position, and the other channels' states in it."""

    person_indices: IndexArray
    first_positions: IndexArray
    last_positions: IndexArray
    covariates: dict[Hashable, Any]


@public
def time_to_state(
    seqs: Sequences,
    state: Any,
    *,
    since: Any = None,
    inclusive: bool = False,
    competing: Any = None,
    gaps: Literal["censor", "resume"] = "censor",
    varying: Mapping[str, Sequences] | None = None,
    lag: int = 1,
) -> Histories:
    """Derive the time until each person is first observed in a state.

    Time is the number in the positions' labels, such as the age in "a24", and otherwise counts
    positions from 0. People enter when they are first observed, so leading blanks are late entry,
    and are censored when last observed. Those who begin in the state are excluded, with a note.

    Parameters
    ----------
    seqs
        The state sequences.
    state
        The state whose entry is the event, or a list of such states.
    since
        States whose first entry is each person's time origin, as marriage is for divorce.
    inclusive
        With `since`, count the position of that entry as time 1 and not as 0, which keeps the
        people who have both events at once.
    competing
        States whose entry censors a person.
    gaps
        At a missing position, "censor", since the event may lie in it; or "resume" after it for
        those who are still outside the state, which suits absorbing states.
    varying, lag
        Other channels by name, as time-varying covariates. The risk of being in the state at t
        depends on their states at t − `lag`; a lag of 0 is open to reverse causation.

    Returns
    -------
    Histories
        A row for each person, or several where a covariate changes or observation resumes.
    """
    validate_sequences(seqs)
    validate_choice("gaps", gaps, ("censor", "resume"))
    builder = HistoriesBuilder(seqs.people)
    times = _resolve_position_times(seqs, builder, note_origin=since is None)
    is_observed = seqs.codes < seqs.alphabet.missing_code
    is_target = _build_state_mask(seqs, state, "state")
    is_terminal = is_target | _build_state_mask(seqs, competing, "competing")
    rows = np.arange(len(seqs))
    entries = is_observed.argmax(axis=1)
    origins = np.zeros(len(seqs))
    builder.exclude(seqs.is_unobserved, "with no observed state")
    if since is not None:
        is_origin = _build_state_mask(seqs, since, "since")
        entries = is_origin.argmax(axis=1)
        names = format_values(to_name_list(since))
        builder.exclude(~is_origin.any(axis=1), f"never seen in {names}")
        is_left_censored = (entries == 0) | ~is_observed[rows, entries - 1]
        builder.exclude(is_left_censored, f"not seen entering {names}")
        if inclusive:
            entries = np.maximum(entries - 1, 0)
        else:
            builder.exclude_simultaneous(is_target[rows, entries] & ~is_target[rows, entries - 1])
        origins = times[entries]
    builder.exclude(is_terminal[rows, entries], "not at risk when they begin")

    is_after_entry = np.arange(len(times)) > entries[:, None]
    is_after_exit = _mark_after_first(is_terminal & is_after_entry)
    is_after_gap = _mark_after_first(~is_observed & is_after_entry)
    # Column t is the step from position t to position t + 1.
    is_at_risk = (is_observed & is_after_entry & ~is_after_exit)[:, 1:] & is_observed[:, :-1]
    is_at_risk &= builder.keep_mask[:, None]
    has_gap = (is_observed & is_after_gap & ~is_after_exit).any(axis=1) & builder.keep_mask
    if gap_count := seqs.people.design.count_people(has_gap):
        action = "Censored" if gaps == "censor" else "Skipped the time of"
        builder.notes.append(f"{action} {format_people(gap_count)} at a missing position.")
    if gaps == "censor":
        is_at_risk &= ~is_after_gap[:, 1:]
    builder.exclude(~is_at_risk.any(axis=1), "never seen at risk at two positions in a row")

    episodes = _merge_steps(seqs, is_at_risk, np.zeros_like(is_at_risk), varying, lag)
    person_indices = episodes.person_indices
    outcomes = {
        "start": times[episodes.first_positions] - origins[person_indices],
        "stop": times[episodes.last_positions] - origins[person_indices],
        "event": is_target[person_indices, episodes.last_positions],
    }
    return builder.build(person_indices, outcomes, episodes.covariates)


def spell_durations(
    seqs: Sequences,
    state: Any = None,
    *,
    to: Any = None,
    elapsed: float | PerPerson = None,
    varying: Mapping[str, Sequences] | None = None,
    lag: int = 1,
) -> Histories:
    """Derive the duration of each spell.

    A spell of three positions that another state follows ends in the event at time 3. If the
    sequence ends or is missing there instead, the spell is censored at 2, the last time at which
    its end was observable. Left-censored spells, whose beginning was not observed, are excluded,
    with a note.

    Parameters
    ----------
    seqs
        The state sequences.
    state
        One state or a list; by default all. To join states into one spell, recode them first.
    to
        The next states that count as the event; any other censors. By default all count.
    elapsed
        How long each person's first spell had lasted at its first position: a number, a covariate
        or a Series by id. It enters late by that time; 0 means that first spells begin there.
    varying, lag
        See `time_to_state`.

    Returns
    -------
    Histories
        A row for each spell, or several where a covariate changes, with the columns "state",
        "spell" (its number) and "next_state".
    """
    validate_sequences(seqs)
    builder = HistoriesBuilder(seqs.people)
    alphabet = seqs.alphabet
    codes = seqs.codes
    times = _resolve_position_times(seqs, builder, note_origin=False)
    is_observed = codes < alphabet.missing_code
    is_selected = _build_state_mask(seqs, seqs.states if state is None else state, "state")
    is_destination = _build_state_mask(seqs, seqs.states if to is None else to, "to")
    spells = RunLengths.from_codes(codes, alphabet.ended_code)
    observed_counts = build_offsets(spells.states != alphabet.missing_code)
    first_spells = build_offsets(spells.spell_counts)[:-1]
    spell_numbers = observed_counts[1:] - observed_counts[first_spells][spells.rows]
    origins = times[spells.starts]
    origins[(spells.starts == 0) | ~is_observed[spells.rows, spells.starts - 1]] = np.nan
    if elapsed is not None:
        elapsed_times = builder.parse_times(elapsed, "elapsed")
        if (is_negative := elapsed_times < 0).any():
            raise InputError(
                f"elapsed is negative for {builder.format_ids(is_negative)}.", hint="Correct it."
            )
        first_origins = times[spells.starts] - elapsed_times[spells.rows]
        origins = np.where(spell_numbers == 1, first_origins, origins)

    is_selected_spell = is_selected[spells.rows, spells.starts]
    is_left_censored = np.isnan(origins)
    has_follow_up = np.pad(is_observed, ((0, 0), (0, 1)))[spells.rows, spells.starts + 1]
    _note_excluded_spells(
        builder,
        spells.rows[is_selected_spell & is_left_censored],
        t"whose beginning was not seen; {Argument('elapsed')} keeps first spells",
    )
    _note_excluded_spells(
        builder,
        spells.rows[is_selected_spell & ~is_left_censored & ~has_follow_up],
        "that begin at the last position seen",
    )
    cell_spells = np.zeros(codes.shape, np.int32)
    cell_spells[codes != alphabet.ended_code] = np.repeat(np.arange(len(origins)), spells.durations)
    is_at_risk = (is_selected & ~is_left_censored[cell_spells])[:, :-1] & is_observed[:, 1:]

    is_change = np.pad(codes[:, 1:-1] != codes[:, :-2], ((0, 0), (1, 0)))
    episodes = _merge_steps(seqs, is_at_risk, is_change, varying, lag)
    first_cells = episodes.person_indices, episodes.first_positions
    last_cells = episodes.person_indices, episodes.last_positions
    spell_indices = cell_spells[first_cells]
    is_transition = codes[last_cells] != codes[first_cells]
    next_codes = np.where(is_transition, codes[last_cells], alphabet.ended_code)
    spell_columns: dict[Hashable, Any] = {
        "state": _to_categorical(seqs, codes[first_cells]),
        "spell": spell_numbers[spell_indices],
        "next_state": _to_categorical(seqs, next_codes),
    }
    outcomes = {
        "start": times[episodes.first_positions] - origins[spell_indices],
        "stop": times[episodes.last_positions] - origins[spell_indices],
        "event": is_transition & is_destination[last_cells],
    }
    return builder.build(episodes.person_indices, outcomes, spell_columns | episodes.covariates)


def _note_excluded_spells(
    builder: HistoriesBuilder, person_indices: IndexArray, reason: MessageLike
) -> None:
    """Record the exclusion of one spell for each of `person_indices`."""
    if len(person_indices):
        spell_count = builder.people.design.count_people(person_indices)
        builder.notes.append(Message(t"Left out {format_count(spell_count, 'spell')} {reason}."))
        builder.excluded_count += len(person_indices)


def _resolve_position_times(
    seqs: Sequences, builder: HistoriesBuilder, *, note_origin: bool
) -> FloatArray:
    """Return each position's time. With `note_origin`, note where a count of positions starts."""
    labels = seqs.times
    if len(labels) < 2:
        raise InputError("The sequences have one position, so no transition can be observed.")
    if (times := parse_label_times(labels)) is not None:
        builder.set_observation_times(times)
        return times
    if note_origin:
        builder.notes.append(f"Time counts positions since {labels[0]}.")
    return np.arange(len(labels), dtype=float)


def _build_state_mask(seqs: Sequences, states: Any, parameter: str) -> BoolArray:
    """Return which cells hold one of `states`."""
    names = to_name_list(states)
    if parameter != "competing" and not names:
        raise InputError(
            f"{parameter} names no state.",
            hint=f"Choose from {format_values(seqs.states, max_count=12)}.",
        )
    lookup = np.zeros(seqs.alphabet.ended_code + 1, bool)
    lookup[[seqs.alphabet.get_code(name, parameter) for name in names]] = True
    if lookup[seqs.alphabet.missing_code]:
        raise InputError(f"{parameter} must name observed states, not the missing one.")
    return lookup[seqs.codes]


def _mark_after_first(mask: BoolArray) -> BoolArray:
    """Return which positions come after the first true one in their row of `mask`."""
    first_positions = np.where(mask.any(axis=1), mask.argmax(axis=1), mask.shape[1])
    return np.asarray(np.arange(mask.shape[1]) > first_positions[:, None])


def _merge_steps(
    seqs: Sequences,
    is_at_risk: BoolArray,
    is_change: BoolArray,
    varying: Mapping[str, Sequences] | None,
    lag: int,
) -> _EpisodeRows:
    """Merge consecutive steps at risk into episodes in which no covariate changes.

    Both masks have a column for each step between adjacent positions. `is_change` marks the steps
    that start a new episode, and is updated in place with the changes in `varying`.
    """
    lag = validate_count("lag", lag, minimum=0)
    step_count = is_at_risk.shape[1]
    if not isinstance(varying, Mapping | None):
        raise InputError("varying must map names to Sequences, as in {'work': work}.")
    lagged_channels = {}
    for name, unaligned in (varying or {}).items():
        channel = Channels({f"{name}'s outcome": seqs, name: unaligned})[name]
        padding = (0, 0), (min(lag, step_count + 1), 0)
        padded = np.pad(channel.codes, padding, constant_values=channel.alphabet.missing_code)
        lagged_codes = padded[:, 1 : step_count + 1]
        lagged_channels[name] = channel, lagged_codes
        is_change[:, 1:] |= lagged_codes[:, 1:] != lagged_codes[:, :-1]
    is_continuation = is_at_risk[:, 1:] & is_at_risk[:, :-1] & ~is_change[:, 1:]
    is_continuation = np.pad(is_continuation, ((0, 0), (1, 1)))
    person_indices, first_positions = np.nonzero(is_at_risk & ~is_continuation[:, :-1])
    last_positions = np.nonzero(is_at_risk & ~is_continuation[:, 1:])[1] + 1
    covariates: dict[Hashable, Any] = {
        name: _to_categorical(channel, codes[person_indices, first_positions])
        for name, (channel, codes) in lagged_channels.items()
    }
    return _EpisodeRows(person_indices, first_positions, last_positions, covariates)


def _to_categorical(seqs: Sequences, codes: AnyArray) -> pd.Categorical:
    """Return the states of `codes`, with missing and ended positions as NaN."""
    category_codes = np.where(codes < seqs.alphabet.missing_code, codes.astype(np.int32), -1)
    return pd.Categorical.from_codes(category_codes, pd.Index(seqs.states), ordered=True)
