"""The transitions that a mobility tree models, and the lagged states that predict them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lifecourse._core.typing import AnyArray, BoolArray, IndexArray
from lifecourse.data.alphabet import Alphabet
from lifecourse.trees._builder import TreeNodes, assign_to_leaves
from lifecourse.trees._predictors import Predictor
from lifecourse.trees._splits import Split, SplitEvaluator

type ChannelCodes = Mapping[str | None, AnyArray]
"""Each channel's codes, by person and position. `Sequences` are one channel, named None."""


@dataclass(frozen=True, eq=False)
class TransitionRuns:
    """Runs of consecutive modelled states that have the same outcome and the same predictors.

    Each run has a person, a first position and a length.
    """

    person_indices: IndexArray
    positions: IndexArray
    lengths: IndexArray


@dataclass(frozen=True, eq=False)
class LagSpecification:
    """Which states a mobility tree models, and which predictors it derives from the sequences.

    Attributes
    ----------
    target_channel, target_position
        The modelled channel, and the only modelled position, or None if positions are pooled.
    lag_count, skip
        The `lags` and `skip` of `mobility`.
    position_name
        The name of the predictor that holds the position, or None if there is none.
    """

    alphabets: dict[str | None, Alphabet]
    target_channel: str | None
    target_position: int | None
    lag_count: int
    skip: int
    position_name: str | None

    @cached_property
    def _lagged_variables(self) -> dict[Hashable, tuple[str | None, int]]:
        """The channel and lag of each lagged predictor, with the target channel's first."""
        channels = sorted(self.alphabets, key=lambda channel: channel != self.target_channel)
        return {
            f"{'state' if channel is None else channel}[t-{lag}]": (channel, lag)
            for channel in channels
            for lag in range(1, self.lag_count + 1)
        }

    @property
    def predictor_names(self) -> list[Hashable]:
        """The names of the predictors that are derived from the sequences."""
        if self.position_name is None:
            return list(self._lagged_variables)
        return [*self._lagged_variables, self.position_name]

    def get_modelled_mask(self, channel_codes: ChannelCodes) -> BoolArray:
        """Return where a target state is observed, as are the `skip` states before it."""
        is_observed = channel_codes[self.target_channel] < len(self.alphabets[self.target_channel])
        position_count = is_observed.shape[1]
        is_modelled = is_observed.copy()
        is_modelled[:, : self.skip] = False
        for lag in range(1, min(self.skip + 1, position_count)):
            is_modelled[:, lag:] &= is_observed[:, :-lag]
        if self.target_position is not None:
            is_modelled &= np.arange(position_count) == self.target_position
        return is_modelled

    def find_runs(self, channel_codes: ChannelCodes) -> TransitionRuns:
        """Run-length encode the modelled states, most of which repeat within a spell."""
        is_modelled = self.get_modelled_mask(channel_codes)
        position_count = is_modelled.shape[1]
        continues_run = is_modelled[:, 1:] & is_modelled[:, :-1]
        continues_run[:, : position_count if self.position_name else self.lag_count] = False
        for channel, codes in channel_codes.items():
            is_unchanged = codes[:, 1:] == codes[:, :-1]
            min_lag = 0 if channel == self.target_channel else 1
            for lag in range(min_lag, min(self.lag_count + 1, position_count - 1)):
                continues_run[:, lag:] &= is_unchanged[:, : position_count - 1 - lag]
        first_cells = np.flatnonzero(is_modelled & ~np.pad(continues_run, ((0, 0), (1, 0))))
        last_cells = np.flatnonzero(is_modelled & ~np.pad(continues_run, ((0, 0), (0, 1))))
        person_indices, positions = np.divmod(first_cells, position_count)
        return TransitionRuns(person_indices, positions, last_cells - first_cells + 1)

    def build_predictor(
        self,
        name: Hashable,
        channel_codes: ChannelCodes,
        person_indices: IndexArray,
        positions: IndexArray,
    ) -> Predictor:
        """Return one of `predictor_names` at these cells. An unobserved state is missing."""
        if name == self.position_name:
            levels = pd.RangeIndex(1, positions.max(initial=0) + 2)
            return Predictor(name, "number", levels, positions.astype(np.int32))
        channel, lag = self._lagged_variables[name]
        codes = channel_codes[channel]
        alphabet = self.alphabets[channel]
        missing_code = len(alphabet)
        is_in_range = (positions >= lag) & (positions - lag < codes.shape[1])
        lagged_positions = np.where(is_in_range, positions - lag, 0)
        lagged_codes = np.where(is_in_range, codes[person_indices, lagged_positions], missing_code)
        lagged_codes = np.minimum(lagged_codes, missing_code).astype(np.int32)
        return Predictor(name, "category", alphabet.to_index(), lagged_codes, alphabet.labels)

    def find_leaves(
        self,
        nodes: TreeNodes,
        channel_codes: ChannelCodes,
        covariates: SplitEvaluator,
        person_indices: IndexArray,
        positions: IndexArray,
    ) -> IndexArray:
        """Return the leaf of each person in `person_indices` at the corresponding position."""

        def get_left_mask(split: Split, rows: IndexArray) -> BoolArray:
            if split.variable not in self.predictor_names:
                return covariates.get_left_mask(split, person_indices[rows])
            predictor = self.build_predictor(
                split.variable, channel_codes, person_indices[rows], positions[rows]
            )
            return predictor.get_left_mask(split, np.arange(len(rows)))

        return assign_to_leaves(nodes, len(person_indices), get_left_mask)
