"""Degradation, insecurity and precarity: indices for states that are ordered from best to worst."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.numeric import sum_by_code, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_number
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._indicators import (
    average_by_row,
    compute_time_weights,
    indicators,
    select_spells,
)


@public
def degradation(
    seqs: Sequences, order: Sequence[Any], *, power: float = 1, missing: bool = False
) -> pd.Series:
    """Compute how far each sequence moves towards worse states. In R: `seqidegrad`.

    The index is the sum over transitions of the change in undesirability, multiplied by the
    time-weighted proportion of the sequence that the next spell takes.

    Parameters
    ----------
    seqs
        The sequences.
    order
        Every state that occurs, from best to worst. States in an inner list or tuple are tied.
    power
        Position t has the weight t ** `power`.
    missing
        Whether to count the missing state as a state; `order` must then include `lc.MISSING`. By
        default missing positions are skipped.

    Returns
    -------
    Series
        The index by id, from -1 (upward) to 1 (downward).

    References
    ----------
    Ritschard (2021). Measuring the nature of individual sequences. Sociological Methods & Research.
    """
    ranked = _RankedSpells.from_sequences(seqs, order, missing)
    values = ranked.compute_degradation(validate_number("power", power))
    return pd.Series(values, seqs.ids, name="degradation")


@public
def insecurity(
    seqs: Sequences, order: Sequence[Any], *, power: float = 1, missing: bool = False
) -> pd.Series:
    """Compute the insecurity index of each sequence. In R: `seqinsecurity`.

    The index is the first spell's undesirability multiplied by its time-weighted proportion of the
    sequence, plus the degradation, plus the complexity.

    Parameters
    ----------
    seqs
        The sequences.
    order
        Every state that occurs, from best to worst. States in an inner list or tuple are tied.
    power
        Position t has the weight t ** `power`.
    missing
        Whether to count the missing state as a state; `order` must then include `lc.MISSING`. By
        default missing positions are skipped.

    Returns
    -------
    Series
        The index by id.

    References
    ----------
    Ritschard (2021). Measuring the nature of individual sequences. Sociological Methods & Research.
    """
    ranked = _RankedSpells.from_sequences(seqs, order, missing)
    power = validate_number("power", power)
    spells = ranked.spells
    time_weights = compute_time_weights(spells, power)
    initial_proportions = average_by_row(spells, ~spells.has_predecessor(), time_weights)
    initial_terms = ranked.get_initial_undesirability() * initial_proportions
    scores = initial_terms + ranked.compute_degradation(power)
    return (indicators(seqs, missing=missing)["complexity"] + scores).rename("insecurity")


@public
def precarity(
    seqs: Sequences,
    order: Sequence[Any],
    *,
    start_weight: float = 0.2,
    complexity_power: float = 1,
    correction_power: float = 1.2,
    missing: bool = False,
) -> pd.Series:
    """Compute the precarity index of each sequence: w u + (1 - w) (1 + q) ** b * c ** a.

    Here u is the first state's undesirability and c the complexity. q is the proportion of
    downward transitions minus that of upward ones, each weighted by 1 minus its transition rate in
    the data. In R: `seqprecarity`.

    Parameters
    ----------
    seqs
        The sequences.
    order
        Every state that occurs, from best to worst. States in an inner list or tuple are tied.
    start_weight
        w, from 0 to 1. In R: `otto`.
    complexity_power
        a. In R: `a`.
    correction_power
        b. In R: `b`.
    missing
        Whether to count the missing state as a state; `order` must then include `lc.MISSING`. By
        default missing positions are skipped.

    Returns
    -------
    Series
        The index by id.

    References
    ----------
    Ritschard, Bussi and O'Reilly (2018). An index of precarity for measuring early employment
    insecurity.
    """
    start_weight = validate_number("start_weight", start_weight, maximum=1)
    complexity_power = validate_number("complexity_power", complexity_power)
    correction_power = validate_number("correction_power", correction_power)
    ranked = _RankedSpells.from_sequences(seqs, order, missing)
    correction = (1 + ranked.compute_transition_balance(seqs.people.weights)) ** correction_power
    complexity = indicators(seqs, missing=missing)["complexity"]
    initial_terms = start_weight * ranked.get_initial_undesirability()
    values = initial_terms + (1 - start_weight) * correction * complexity**complexity_power
    return values.rename("precarity")


@dataclass(frozen=True, eq=False)
class _RankedSpells:
    """The spells of a set of sequences, with the rank of their states.

    Attributes
    ----------
    spells
        The spells that count.
    merged_spells
        The same, with consecutive spells of equal rank merged.
    undesirability
        For each state code, its rank scaled from 0 (best) to 1 (worst), or NaN if it has none.
    """

    spells: RunLengths
    merged_spells: RunLengths
    undesirability: FloatArray

    @classmethod
    def from_sequences(cls, seqs: Sequences, order: Sequence[Any], missing: bool) -> Self:
        """Rank the spells of `seqs`. Raise `InputError` if `order` omits a state that occurs."""
        validate_sequences(seqs)
        undesirability = _compute_undesirability(seqs.alphabet, order)
        spells = select_spells(seqs, missing)
        unranked_codes = np.unique(spells.states[np.isnan(undesirability[spells.states])])
        if len(unranked_codes):
            unranked_states = seqs.alphabet.to_index(missing=True)[unranked_codes]
            raise InputError(
                f"order leaves out {format_values(unranked_states)}.",
                hint="Rank every state that occurs; group tied states, as in ['a', ('b', 'c')].",
            )
        first_tied_codes = (undesirability[:, None] == undesirability).argmax(axis=1)
        keep_mask = np.ones(len(spells.rows), bool)
        merged_spells = spells.recode(first_tied_codes[spells.states], keep_mask)
        return cls(spells, merged_spells, undesirability)

    def get_initial_undesirability(self) -> FloatArray:
        """Return the undesirability of each row's first state."""
        is_first = ~self.spells.has_predecessor()
        return self.spells.sum_by_row(self.undesirability[self.spells.states] * is_first)

    def compute_changes(self) -> FloatArray:
        """Return the increase in undesirability on entering each of `merged_spells`."""
        values = self.undesirability[self.merged_spells.states]
        return (values - np.roll(values, 1)) * self.merged_spells.has_predecessor()

    def compute_degradation(self, power: float) -> FloatArray:
        """Return each row's degradation index, with position t weighted by t ** `power`."""
        time_weights = compute_time_weights(self.merged_spells, power)
        return average_by_row(self.merged_spells, self.compute_changes(), time_weights)

    def compute_transition_balance(self, row_weights: FloatArray) -> FloatArray:
        """Return each row's proportion of downward minus upward transitions, weighted by rarity."""
        spells = self.merged_spells
        code_count = len(self.undesirability)
        is_transition = spells.has_predecessor()
        pair_codes = np.roll(spells.states, 1).astype(np.intp) * code_count + spells.states
        counts = sum_by_code(pair_codes, row_weights[spells.rows] * is_transition, code_count**2)
        rates = to_proportions(counts.reshape(code_count, code_count))
        if rates.max() > 0.99:  # a transition with rate 1 would otherwise have weight 0
            rates *= 0.9
        transition_weights = (1 - rates.ravel()[pair_codes]) * is_transition
        return average_by_row(spells, np.sign(self.compute_changes()), transition_weights, empty=0)


def _compute_undesirability(alphabet: Alphabet, order: Sequence[Any]) -> FloatArray:
    """Return the rank in `order` of each code up to the missing code, scaled from 0 to 1."""
    if not isinstance(order, list | tuple) or len(order) < 2:
        raise InputError("order must list two or more states, from best to worst.")
    ranks = np.full(alphabet.missing_code + 1, np.nan)
    ranked_count = 0
    for element in order:
        tied_states = element if isinstance(element, list | tuple) else [element]
        for state in tied_states:
            code = alphabet.get_code(state, "order")
            if not np.isnan(ranks[code]):
                raise InputError(f"order lists {format_value(state)} twice.", hint="List it once.")
            ranks[code] = ranked_count + len(tied_states) / 2  # the midrank
        ranked_count += len(tied_states)
    return np.asarray((ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks) or 1))
