"""Distances between people who have several parallel sequences."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_number, validate_type
from lifecourse.data.channels import Channels, encode_joint_states
from lifecourse.measures._base import Batch, Measure, PreparedMeasure
from lifecourse.measures._hamming import DynamicHamming, Hamming
from lifecourse.measures._kernels.alignment import prepare_alignment
from lifecourse.measures._kernels.positionwise import prepare_positionwise_sum
from lifecourse.measures._lcs_lcp import LCS
from lifecourse.measures._optimal_matching import OM


@dataclass(frozen=True, eq=False, repr=False)
class _ChannelMeasure(Measure):
    measures: Mapping[str, Any]
    _: KW_ONLY
    weights: Mapping[str, float] | None = None

    is_multichannel = True

    def __post_init__(self) -> None:
        if not isinstance(self.measures, Mapping) or not isinstance(self.weights, Mapping | None):
            raise InputError("measures and weights must be mappings by the name of the channel.")
        for name, measure in self.measures.items():
            validate_type(
                f"measures[{format_value(name)}]",
                measure,
                Measure,
                "a call such as lc.measures.OM(costs)",
            )
        provided_weights = dict(self.weights or {})
        if unknown_names := provided_weights.keys() - self.measures.keys():
            raise InputError(
                f"weights names {format_values(unknown_names)}, but measures has "
                f"{format_values(self.measures)}."
            )
        weights = {
            n: validate_number(
                f"weights[{format_value(n)}]", provided_weights.get(n, 1), positive=True
            )
            for n in self.measures
        }
        self._set_fields(measures=dict(self.measures), weights=weights)

    def fitted(self, seqs: Channels) -> Self:
        """Fit each channel's measure to that channel."""
        if set(seqs) != set(self.measures):
            raise InputError(
                f"The measures are for {format_values(self.measures)}, but the channels are "
                f"{format_values(seqs)}.",
                hint="Give one measure for each channel.",
            )
        return replace(
            self, measures={name: m.fitted(seqs[name]) for name, m in self.measures.items()}
        )

    def _get_channel_terms(self, batch: Batch) -> list[tuple[float, Any, Batch]]:
        assert self.weights is not None
        return [(self.weights[name], m, batch.channels[name]) for name, m in self.measures.items()]


@dataclass(frozen=True, eq=False, repr=False)
class SummedDistances(_ChannelMeasure):
    """The weighted sum of the channels' distances, so that each channel is aligned independently.

    Parameters
    ----------
    measures
        A measure for each channel, by name. Any measure is valid.
    weights
        A positive weight for each channel, by name; 1 by default.
    """

    title = "the sum of the channels' distances"
    default_normalization = None

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Add the channels' tiles."""
        terms = [
            (weight, measure.comparison(term))
            for weight, measure, term in self._get_channel_terms(batch)
        ]

        def compute_tile(queries: slice, targets: slice) -> FloatArray:
            return np.asarray(
                sum(weight * term.compute_tile(queries, targets) for weight, term in terms)
            )

        lane_count = max(term.lane_count for _, term in terms)
        return PreparedMeasure(
            compute_tile, lane_count, sum(term.pair_nanoseconds + 1 for _, term in terms)
        )


@dataclass(frozen=True, eq=False, repr=False)
class SummedCosts(_ChannelMeasure):
    """One alignment of all channels together, at the weighted sum of their costs.

    Where one of a person's channels ends before another, it counts as missing. In R:
    `seqMD(what="diss")` or `seqdistmc`.

    Parameters
    ----------
    measures
        A measure for each channel, by name. All are `OM` or `LCS`, or all are `Hamming` or
        `DynamicHamming`.
    weights
        A positive weight for each channel, by name; 1 by default.
    """

    title = "multichannel matching with summed costs"
    default_normalization = "max_length"

    def __post_init__(self) -> None:
        super().__post_init__()
        measures = self.measures.values()
        is_alignment = all(
            isinstance(m, LCS) or (isinstance(m, OM) and m.band is None) for m in measures
        )
        if not is_alignment and not all(isinstance(m, Hamming | DynamicHamming) for m in measures):
            raise InputError(
                "SummedCosts needs every channel's measure to be OM or LCS, or every one to be "
                "Hamming or DynamicHamming.",
                hint="For others, use SummedDistances.",
            )

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Compare the combined states."""
        terms = self._get_channel_terms(batch)
        channel_codes = [channel.codes for *_, channel in terms]
        codes, states = encode_joint_states(
            channel_codes, [channel.alphabet for *_, channel in terms], batch.lengths
        )
        if not (codes == len(states) - 1).any():  # no position is missing in every channel
            codes = np.minimum(codes, len(states) - 1)
            states = states[:-1]
        is_alignment = isinstance(terms[0][1], OM | LCS)
        if not is_alignment:
            batch.validate_equal_lengths(self)
        is_dynamic = any(isinstance(measure, DynamicHamming) for _, measure, _ in terms)
        check_memory(
            24.0 * len(states) ** 2 * (batch.max_length if is_dynamic else 1),
            job="Summing the costs",
            hint="Merge states.",
        )
        costs: Any = 0.0
        indels: Any = 0.0
        for (weight, measure, channel), channel_states in zip(terms, states.T, strict=True):
            tables = measure.get_cost_tables(replace(channel, lengths=batch.lengths))
            costs = (
                costs
                + weight
                * (tables[0] if is_alignment else tables)[
                    ..., channel_states[:, None], channel_states
                ]
            )
            if is_alignment:
                indels = indels + weight * tables[1][channel_states]
        if is_alignment:
            return prepare_alignment(codes, batch.lengths, np.ascontiguousarray(costs), indels)
        return prepare_positionwise_sum(codes, batch.lengths, np.ascontiguousarray(costs))
