"""Elzinga's distances, which count the subsequences that two sequences share.

Each sequence is a vector with one entry for every possible subsequence. The kernel finds the
inner product K of two such vectors, and the distance is sqrt(K(x, x) + K(y, y) - 2 K(x, y)).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_number
from lifecourse.costs._matrix import Costs
from lifecourse.data.run_length import RunLengths
from lifecourse.measures._base import Batch, Measure, PreparedMeasure
from lifecourse.measures._kernels.subsequence_count import (
    COUNT,
    DURATIONS,
    SHARED_TIME,
    SubsequenceRows,
    prepare_subsequence_count,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _SubsequenceMeasure(Measure):
    length_weights: Sequence[float] | None = None

    default_normalization = None

    def __post_init__(self) -> None:
        if self.length_weights is not None:
            if not pd.api.types.is_list_like(self.length_weights) or not len(self.length_weights):
                raise InputError(
                    "length_weights must list a weight for the lengths 1, 2 and so on."
                )
            self._set_fields(
                length_weights=tuple(
                    validate_number("length_weights", w) for w in self.length_weights
                )
            )
        if "power" in vars(self):
            self._set_fields(power=validate_number("power", vars(self)["power"]))
        if (proximity := vars(self).get("proximity")) is not None:
            _proximity_to_costs(proximity)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NMS(_SubsequenceMeasure):
    """The distance by the number of matching subsequences. In R: `seqdist(method="NMS")`.

    Parameters
    ----------
    length_weights
        A weight for subsequences of length 1, 2 and so on; longer ones are ignored. By default
        all have weight 1. TraMineR's `kweights`.
    proximity
        How far unequal states match, from 0 to 1, in a table labelled by state.

    References
    ----------
    Elzinga, C. H. and Studer, M. (2015). Spell sequences, state proximities, and distance metrics.
    Sociological Methods & Research.
    """

    proximity: pd.DataFrame | None = None

    title = "the number of matching subsequences"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Count over positions."""
        rows = SubsequenceRows(batch.codes, batch.lengths, np.zeros((0, 0)))
        return prepare_subsequence_count(
            batch, rows, COUNT, self.length_weights, _get_proximity_table(self.proximity, batch)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NMSMST(_SubsequenceMeasure):
    """Matching subsequences of spells, each weighted by the time that its spells have in common.

    In R: `seqdist(method="NMSMST")`.

    Parameters
    ----------
    length_weights
        As in `NMS`.
    power
        The exponent of durations; TraMineR's `tpow`.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    power: float = 1.0

    title = "matching subsequences weighted by shared time"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Count over spells."""
        return prepare_subsequence_count(
            batch, _build_spell_rows(batch, self.power), SHARED_TIME, self.length_weights, None
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SVRSpell(_SubsequenceMeasure):
    """Subsequences of spells, each weighted by its total duration.

    In R: `seqdist(method="SVRspell")`. With a `proximity` the two differ: here each pair of
    subsequences counts by the product of its proximities, as in `NMS`, whereas TraMineR 2.2 applies
    some of them twice.

    Parameters
    ----------
    length_weights, proximity
        As in `NMS`.
    power
        The exponent of durations; TraMineR's `tpow`.

    References
    ----------
    Elzinga, C. H. and Studer, M. (2015). Spell sequences, state proximities, and distance metrics.
    Sociological Methods & Research.
    """

    power: float = 1.0
    proximity: pd.DataFrame | None = None

    title = "the subsequence vector representation of spells"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Count over spells."""
        return prepare_subsequence_count(
            batch,
            _build_spell_rows(batch, self.power),
            DURATIONS,
            self.length_weights,
            _get_proximity_table(self.proximity, batch),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Combinadd(Measure):
    """SADI's `combinadd`, which has the vectors of `SVRSpell`, not those of `NMS`.

    Parameters
    ----------
    output
        The Euclidean "distance", equal to `SVRSpell()`; the "cosine" distance, which is 1 minus
        the similarity that SADI gives by default; or SADI's "inner_product". The last is a
        similarity, so it can be computed only against other sequences, with `to=`.
    """

    output: Literal["distance", "cosine", "inner_product"] = "distance"

    title = "duration-weighted subsequences of spells"
    default_normalization = None

    def __post_init__(self) -> None:
        validate_choice("output", self.output, ("distance", "cosine", "inner_product"))

    @property
    def is_distance(self) -> bool:
        """Whether a sequence scores 0 against itself."""
        return self.output != "inner_product"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Count over spells."""
        return prepare_subsequence_count(
            batch, _build_spell_rows(batch, 1.0), DURATIONS, None, None, self.output
        )


def _build_spell_rows(batch: Batch, power: float) -> SubsequenceRows:
    runs = RunLengths.from_codes(batch.codes, batch.alphabet.ended_code)
    codes = runs.to_padded(runs.states, batch.alphabet.ended_code)
    return SubsequenceRows(codes, runs.spell_counts, runs.to_padded(runs.durations**power, 0))


def _proximity_to_costs(proximity: pd.DataFrame) -> Costs:
    try:
        costs = Costs(1 - proximity, "1 - proximity")
        validate_number("The largest", float(costs.substitution.to_numpy().max()), maximum=1)
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(
            "proximity must be a symmetric DataFrame by state, from 0 to 1 with 1 on the diagonal. "
            f"Taking 1 - proximity as a cost: {error}"
        ) from None
    return costs


def _get_proximity_table(proximity: pd.DataFrame | None, batch: Batch) -> FloatArray | None:
    if proximity is None:
        return None
    return 1 - _proximity_to_costs(proximity).for_alphabet(batch.alphabet)
