"""The sampling design: the only code that interprets weights, clusters and their kinds."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_people, format_values
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.numeric import invert_symmetric, sum_by_code, sum_sorted
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray, Int64Array
from lifecourse._sample.cluster_df import ClusterDf

type WeightKind = Literal["none", "sampling", "frequency"]


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """How the rows of a data set were sampled.

    The scale of sampling weights has no meaning. A row with a frequency weight of 3 is
    equivalent to 3 identical rows.

    Attributes
    ----------
    weights, weight_kind
        Each row's weight as provided, and how to interpret it.
    cluster_codes
        Each row's cluster, or None if people are independent.
    person_codes
        Each row's person, or None if each row is a different person.
    """

    weights: FloatArray
    weight_kind: WeightKind = "none"
    cluster_codes: IndexArray | None = None
    person_codes: IndexArray | None = None

    @classmethod
    def from_row_count(cls, row_count: int) -> Self:
        """Return the design of an unweighted sample of independent rows."""
        return cls(np.ones(row_count))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_weighted(self) -> bool:
        """Whether weights of either kind were provided."""
        return self.weight_kind != "none"

    @property
    def has_sampling_weights(self) -> bool:
        """Whether the weights are sampling weights."""
        return self.weight_kind == "sampling"

    @property
    def has_frequency_weights(self) -> bool:
        """Whether the weights are frequencies."""
        return self.weight_kind == "frequency"

    def with_weights(self, values: pd.Series | None, *, frequencies: bool = False) -> Self:
        """Return this design with the weights `values`, which are in row order, or with none."""
        if values is None:
            if frequencies:
                raise InputError(
                    t"{Argument('frequency_weights', True)} needs {Argument('weights')} as well."
                )
            return replace(self, weights=np.ones(len(self)), weight_kind="none")
        weights = _parse_weights(values, frequencies=frequencies)
        return replace(
            self, weights=weights, weight_kind="frequency" if frequencies else "sampling"
        )

    def with_frequencies(self, frequencies: AnyArray) -> Self:
        """Return the design of a subsample that has `frequencies` of the people in each row.

        Without frequency weights each row is one person, so the design does not change.
        """
        if not self.has_frequency_weights:
            return self
        return replace(self, weights=frequencies.astype(np.float64))

    def with_clusters(self, cluster_codes: IndexArray | None) -> Self:
        """Return this design with each row in the cluster that `cluster_codes` gives."""
        return replace(self, cluster_codes=cluster_codes)

    def take(self, rows: IndexArray | BoolArray) -> Self:
        """Return the design of `rows`. Clusters and people keep their codes."""
        return replace(
            self,
            weights=self.weights[rows],
            cluster_codes=None if self.cluster_codes is None else self.cluster_codes[rows],
            person_codes=None if self.person_codes is None else self.person_codes[rows],
        )

    # Counts

    def get_frequencies(self) -> FloatArray:
        """Return the number of people in each row, including those with a sampling weight of 0."""
        if self.has_frequency_weights:
            return self.weights
        return np.broadcast_to(1.0, len(self))  # no allocation: callers ask once for each group

    def get_observation_counts(self) -> FloatArray:
        """Return the number of people in each row who contribute to an estimate."""
        return self.weights if self.has_frequency_weights else (self.weights > 0).astype(float)

    def get_sample_size(self) -> float:
        """Return the number of people who contribute to an estimate."""
        return self._sum_over_people(self.get_observation_counts(), slice(None))

    def count_people(self, rows: AnyArray | slice = slice(None)) -> int:
        """Return the number of people in `rows`, including those with a sampling weight of 0."""
        return int(self._sum_over_people(self.get_frequencies(), rows))

    def count_people_by_code(self, codes: AnyArray, code_count: int = 0) -> Int64Array:
        """Return the sum of `get_frequencies` for each code. The code -1 is not counted."""
        return np.bincount(codes + 1, self.get_frequencies(), code_count + 1)[1:].astype(np.int64)

    def _sum_over_people(self, counts: FloatArray, rows: AnyArray | slice) -> float:
        if self.person_codes is None:
            return float(counts[rows].sum())
        person_counts = np.zeros(self.person_codes.max() + 1)
        person_counts[self.person_codes[rows]] = counts[rows]
        return float(person_counts.sum())

    # Weights

    def get_person_weights(self) -> FloatArray:
        """Return the weight of one person in each row, which is 1 under frequency weights."""
        return np.minimum(self.weights, 1) if self.has_frequency_weights else self.weights

    def get_weight_scale(self, reference_mask: BoolArray | None = None) -> float:
        """Return the divisor that gives sampling weights a mean of 1, or 1 for other weights.

        The mean is over the rows in `reference_mask`; by default, those with a positive weight.
        """
        if not self.has_sampling_weights:
            return 1.0
        reference = self.weights[self.weights > 0 if reference_mask is None else reference_mask]
        return sum_sorted(reference) / len(reference) if len(reference) else 1.0

    def scale_weights(self, reference_mask: BoolArray | None = None) -> FloatArray:
        """Return the weights divided by `get_weight_scale`, so that they sum to the sample size."""
        if not self.has_sampling_weights:
            return self.weights
        return self.weights / self.get_weight_scale(reference_mask)

    def scale_squared_weights(self) -> FloatArray:
        """Return, for each row, the sum over its people of the squared `scale_weights`."""
        return self.scale_weights() * (self.get_person_weights() / self.get_weight_scale())

    def compute_design_effect(self, record_counts: AnyArray) -> float:
        """Return the Kish design effect of `record_counts[i]` records for each person in row i."""
        squared_sum = sum_sorted(self.scale_squared_weights() * record_counts)
        return squared_sum / sum_sorted(self.scale_weights() * record_counts)

    def sum_squared_weights(self, codes: IndexArray, code_count: int) -> FloatArray:
        """Return, for each code, the sum over its people of the squared weight."""
        return sum_by_code(codes, self.weights * self.get_person_weights(), code_count)

    def sum_pair_weights(self, codes: IndexArray, code_count: int) -> FloatArray:
        """Return, for each code, the total weight of the pairs of different people who have it."""
        totals = sum_by_code(codes, self.weights, code_count)
        return np.maximum(totals**2 - self.sum_squared_weights(codes, code_count), 0) / 2

    def compute_effective_sizes(self, codes: IndexArray, code_count: int) -> FloatArray:
        """Return Kish's (1965) effective sample size for each code."""
        totals = sum_by_code(codes, self.weights, code_count)
        squares = self.sum_squared_weights(codes, code_count)
        return compute_kish_sizes(totals, squares)

    # Resampling

    def resample(self, order: IndexArray, generator: np.random.Generator) -> Self:
        """Return a bootstrap replicate: people drawn with replacement, expressed as weights.

        `order` sorts the rows by content, so that the draw does not depend on row order.
        """
        counts = self.get_observation_counts()[order]
        draw_counts = np.empty(len(self))
        draw_counts[order] = generator.multinomial(int(counts.sum()), counts / counts.sum())
        return replace(
            self, weights=draw_counts * self.get_person_weights(), weight_kind="sampling"
        )

    # Covariance

    @property
    def needs_robust_covariance(self) -> bool:
        """Whether the inverse information is invalid as a covariance."""
        return self.has_sampling_weights or self.cluster_codes is not None

    def get_unit_codes(self) -> IndexArray:
        """Return the code of each row's independent unit: its cluster, or else its person."""
        if self.cluster_codes is not None:
            return self.cluster_codes
        return np.arange(len(self)) if self.person_codes is None else self.person_codes

    def compute_robust_covariance(
        self, information: FloatArray, scores: FloatArray, score_indices: IndexArray
    ) -> FloatArray:
        """Return the sandwich covariance of an estimate that was fitted with `scale_weights`.

        Row i has the unweighted score `scores[score_indices[i]]`, so identical rows share one.
        """
        weights = self.scale_weights()
        if self.cluster_codes is None and self.person_codes is None:
            counts = self.get_observation_counts()
            multiplicity = np.bincount(score_indices, counts).astype(float)
            squares = sum_by_code(score_indices, weights**2 / counts, len(scores))
            unit_scores = scores * np.sqrt(squares / multiplicity)[:, None]
            return compute_sandwich(information, unit_scores, multiplicity)
        from scipy.sparse import csr_array

        unit_codes = np.unique(self.get_unit_codes(), return_inverse=True)[1]
        unit_scores = csr_array((weights, (unit_codes, score_indices))) @ scores
        return compute_sandwich(information, unit_scores)

    def compute_cluster_df(self, x: FloatArray, weights: FloatArray) -> ClusterDf | None:
        """Return the degrees of freedom that the columns `x` leave, or None without clusters."""
        if self.cluster_codes is None:
            return None
        return ClusterDf.from_columns(self.cluster_codes, x, weights)

    # Text

    def format_size(self) -> str:
        """Return a text such as "712 people" or "712 people in 80 rows"."""
        person_count = self.count_people()
        if person_count == len(self):
            return format_people(person_count)
        return f"{format_people(person_count)} in {format_count(len(self), 'row')}"

    def format_weights(self) -> str:
        """Return the kind, range and sum of the weights."""
        if not self.is_weighted:
            return "none"
        text = (
            f"{self.weight_kind} weights from {self.weights.min():,.6g} to "
            f"{self.weights.max():,.6g}, summing to {sum_sorted(self.weights):,.7g}"
        )
        if zero_count := int((self.weights == 0).sum()):
            text += f"; 0 for {format_people(zero_count)}"
        return text


def compute_kish_sizes(weight_sums: FloatArray, squared_weight_sums: FloatArray) -> FloatArray:
    """Return (Σw)² / Σw², which is exactly Σw if all weights are 1, and 0 without weight."""
    return weight_sums * (weight_sums / np.where(squared_weight_sums > 0, squared_weight_sums, 1))


def compute_sandwich(
    information: FloatArray,
    unit_scores: FloatArray,
    multiplicity: FloatArray | None = None,
    *,
    corrected: bool = True,
) -> FloatArray:
    """Return the sandwich covariance, given the weighted score of each independent unit.

    Row i of `unit_scores` stands for `multiplicity[i]` identical units. If `corrected`, the result
    is multiplied by n / (n - 1) for n units, as in Stata and R's survey but not in R's survival.
    """
    if multiplicity is None:
        multiplicity = np.ones(len(unit_scores))
    bread = invert_symmetric(information)
    unit_count = multiplicity.sum()
    covariance = bread @ ((unit_scores * multiplicity[:, None]).T @ unit_scores) @ bread
    return np.asarray(covariance * unit_count / (unit_count - corrected))


def _parse_weights(values: pd.Series, *, frequencies: bool) -> FloatArray:
    """Return `values` as valid weights, or raise an `InputError` that names the invalid ids."""
    raw_values = values if pd.api.types.is_numeric_dtype(values) else values.astype(object)
    numbers = pd.to_numeric(raw_values, errors="coerce")
    weights = numbers.to_numpy(np.float64, na_value=np.nan, copy=True)
    subject = "weights" if values.name is None else Argument("weights", values.name)
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        invalid_values = values[is_invalid].astype(object).fillna("blank").unique()
        hint: MessageLike = "Correct them or leave those rows out."
        if any("," in str(value) for value in invalid_values[:100]):
            hint = (
                t"Say what the comma means by reading the file with {Argument('decimal', ',')} "
                t"or {Argument('decimal', '.')}."
            )
        raise InputError(
            t"{subject} must be finite numbers, 0 or more, but id "
            t"{format_values(values.index[is_invalid])} has {format_values(invalid_values)}.",
            hint=hint,
        )
    if not weights.any():
        raise InputError(
            t"{subject} is 0 for every id ({format_values(values.index)}).",
            hint="At least 1 weight must be positive.",
        )
    if frequencies and (is_fractional := weights % 1 != 0).any():
        raise InputError(
            t"{subject} must be integers to count as frequencies, but id "
            t"{format_values(values.index[is_fractional])} has "
            t"{format_values(weights[is_fractional])}.",
            hint=t"Omit {Argument('frequency_weights', True)} to treat them as sampling weights.",
        )
    return weights
