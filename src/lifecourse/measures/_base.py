"""The interface between a measure and `lc.distances`."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.alphabet import Alphabet


@dataclass(frozen=True, eq=False)
class Batch:
    """The distinct sequences to compare, in rows padded with the alphabet's ended code."""

    codes: AnyArray
    lengths: IndexArray
    alphabet: Alphabet
    ids: pd.Index
    channels: Mapping[str, Batch] = field(default_factory=dict)

    def take(self, rows: IndexArray) -> Batch:
        """Return `rows`, which may repeat and be in any order."""
        channels = {name: channel.take(rows) for name, channel in self.channels.items()}
        return Batch(self.codes[rows], self.lengths[rows], self.alphabet, self.ids[rows], channels)

    def drop_ids(self) -> Batch:
        """Return the same rows without their ids, which only messages need."""
        channels = {name: channel.drop_ids() for name, channel in self.channels.items()}
        return replace(self, ids=pd.RangeIndex(len(self.codes)), channels=channels)

    def validate_equal_lengths(self, measure: Measure) -> None:
        """Raise an `InputError` that names two sequences if their lengths differ."""
        short = int(self.lengths.argmin())
        long = int(self.lengths.argmax())
        if self.lengths[short] < self.lengths[long]:
            raise InputError(
                f"{type(measure).__name__} needs sequences of equal length, but id "
                f"{format_value(self.ids[short])} has {self.lengths[short]} positions and id "
                f"{format_value(self.ids[long])} has {self.lengths[long]}.",
                hint="Use a measure such as OM; or in Python, seqs.trim('shortest') or "
                "seqs.treat_missing(trailing='missing').",
            )

    @property
    def max_length(self) -> int:
        """The length of the longest sequence, and at least 1."""
        return max(1, int(self.lengths.max()))


@dataclass(frozen=True)
class DistanceBounds:
    """The costs that bound a distance, from which the normalisations follow, as in TraMineR.

    Between lengths p and q, a distance is at most
    `unpaired_cost * |p - q| + paired_cost * min(p, q)`. Yujian and Bo's rule uses
    `deletion_costs`: the same two costs if nothing is substituted.
    """

    unit_cost: float
    unpaired_cost: float
    paired_cost: float
    deletion_costs: tuple[float, float]

    @classmethod
    def from_edit_costs(cls, substitution: float, indel: float) -> DistanceBounds:
        """Return the bounds of a measure with these maximum costs."""
        return cls(indel, indel, min(substitution, 2 * indel), (indel, 2 * indel))


@dataclass(frozen=True, eq=False)
class PreparedMeasure:
    """A measure prepared for one batch.

    Attributes
    ----------
    compute_tile
        `compute_tile(queries, targets)` returns a new array of the distances between two slices
        of the batch, with a row for each query. Several threads call it at once.
    lane_count
        How many targets the kernel takes at a time; tiles are a multiple of this wide.
    pair_nanoseconds
        An estimate of the time for one pair, from which the tile size is chosen.
    bounds
        The bounds that normalisation uses; None if the measure cannot be normalised.
    """

    compute_tile: Callable[[slice, slice], FloatArray]
    lane_count: int
    pair_nanoseconds: float
    bounds: DistanceBounds | None = None

    def map_tiles(
        self, transform: Callable[[FloatArray, slice, slice], FloatArray]
    ) -> PreparedMeasure:
        """Return a copy that applies `transform(tile, queries, targets)` to each tile."""
        return replace(
            self,
            compute_tile=lambda queries, targets: transform(
                self.compute_tile(queries, targets), queries, targets
            ),
        )


def allocate_tile(queries: slice, targets: slice) -> FloatArray:
    """Return an uninitialised tile."""
    return np.empty((queries.stop - queries.start, targets.stop - targets.start))


@dataclass(frozen=True, eq=False, repr=False)
class Measure(abc.ABC):
    """Base class of the measures. A measure holds only its parameters."""

    title: ClassVar[str]
    default_normalization: ClassVar[str | None] = "yujian_bo"
    is_multichannel: ClassVar[bool] = False

    @property
    def is_distance(self) -> bool:
        """Whether a sequence scores 0 against itself, as a matrix of all pairs assumes."""
        return True

    def fitted(self, seqs: Any) -> Self:
        """Fill in the parameters that the measure estimates from data, so that it can be saved.

        Parameters
        ----------
        seqs
            The `Sequences` or `Channels` to estimate them from.

        Returns
        -------
        Measure
            A measure of the same class that no longer depends on the data.
        """
        return self

    @abc.abstractmethod
    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Prepare the computation of distances. `lc.distances` calls this.

        Parameters
        ----------
        batch
            The distinct sequences.

        Returns
        -------
        PreparedMeasure
            The function that computes a tile of distances, with its properties.
        """

    def settings(self) -> dict[str, str]:
        """Describe the parameters.

        Returns
        -------
        dict
            A short text for each parameter that is not None.
        """
        values = {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}
        return {name: _format_setting(value) for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self.settings().items())
        return f"{type(self).__name__}({arguments})"

    def _set_fields(self, **values: Any) -> None:
        """Store validated parameters, from `__post_init__` of a frozen class."""
        vars(self).update(values)


def _format_setting(value: object) -> str:
    if hasattr(value, "description"):
        return f"<{value.description}>"
    if isinstance(value, pd.Series | pd.DataFrame):
        return "<by state>"
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
