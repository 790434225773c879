"""The settings and thresholds of a study."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import pandas as pd

from lifecourse import costs as cost_schemes
from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.validation import validate_count
from lifecourse.data.sequences import Sequences
from lifecourse.io.reader import read_table
from lifecourse.pairwise.compute import distances
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.normalization import Normalization
from lifecourse.report._presets import (
    COST_PRESETS,
    MEASURE_PRESETS,
    MeasurePreset,
    resolve_preset_name,
)
from lifecourse.report._script import Call, Script

_DEFAULT_COST_SCHEME = "rates"
_RATES_INDEL = 1  # half the cost of two states with no transitions between them; the usual choice


@dataclass(frozen=True, kw_only=True)
class DistanceSpec:
    """How to compute distances. `costs` names a scheme, or a file with a labelled matrix."""

    measure: str = "om"
    costs: str | None = None
    indel: float | None = None
    normalize: str | None = None

    def __post_init__(self) -> None:
        preset = self._get_preset()
        if self.costs is not None and not self.input_paths:
            resolve_preset_name("costs", self.costs, COST_PRESETS)
        if self.costs is not None and preset.costs == "unused":
            raise self._make_unused_option_error("costs")
        if self.indel is not None and not preset.accepts_indel:
            raise self._make_unused_option_error("indel")

    @property
    def input_paths(self) -> list[Path]:
        """The file of costs, if `costs` names one."""
        return [Path(self.costs)] if self.costs and Path(self.costs).suffix else []

    def compute_distances(
        self,
        script: Script,
        seqs: Sequences,
        *,
        to: Any = None,
        store: bool | Path | None = None,
        client: Any = None,
    ) -> Distances:
        """Return the distances of `seqs`, and record them in `script` as `d`."""
        preset = self._get_preset()
        matrix = None
        indel = self.indel
        if self.input_paths:
            table = script.inline(Call(read_table, str(self.costs)))
            matrix = script.assign("costs", Call(cost_schemes.from_table, table))
        elif self.costs or preset.costs == "required":
            scheme = resolve_preset_name("costs", self.costs or _DEFAULT_COST_SCHEME, COST_PRESETS)
            matrix = script.assign("costs", COST_PRESETS[scheme](seqs))
            if indel is None and scheme == "rates":
                indel = _RATES_INDEL
        measure = script.assign("measure", preset.build_call(matrix, indel))
        # `distances` validates the name.
        normalize = cast(Normalization | None, self.normalize and self.normalize.replace("-", "_"))
        call = Call(
            distances, seqs, measure, to=to, normalize=normalize, store=store, client=client
        )
        return script.assign("d", call)

    def _get_preset(self) -> MeasurePreset:
        return MEASURE_PRESETS[resolve_preset_name("measure", self.measure, MEASURE_PRESETS)]

    def _make_unused_option_error(self, parameter: str) -> InputError:
        return InputError(
            t"{Argument('measure', self.measure)} takes no {parameter}.",
            hint=t"Leave out {Argument(parameter)}.",
        )


@dataclass(frozen=True, kw_only=True)
class StudySpec:
    """Every setting and threshold of a study. The first six are the options of `study`."""

    title: str = "your sequences"
    by: tuple[Hashable, ...] = ()
    k: int | None = None
    distance: DistanceSpec = field(default_factory=DistanceSpec)
    checks: bool = True
    seed: int = 0

    # Clustering
    max_default_k: int = 10  # the solutions for 2 to this many types are always computed
    max_k: int = 40
    max_matrix_sequences: int = 10_000  # with more distinct sequences, the types come from CLARA
    silhouette_sample_size: int = 3000  # for each type's silhouette width under CLARA

    # Robustness
    robustness_sample_size: int = 1500
    bootstrap_count: int = 30

    # Covariates
    max_category_count: int = 30
    max_discrete_values: int = 8  # a number with more values is continuous
    permutation_count: int = 999
    max_exact_test_people: int = 50_000  # with more people, or under CLARA, tests use samples
    test_sample_size: int = 4000
    max_logit_rows: int = 100_000  # with more distinct rows of covariates, the logit uses a sample
    tree_max_depth: int = 3
    tree_min_node_proportion: float = 0.05
    tree_alpha: float = 0.01

    # Patterns. Their sample has `max_pattern_cells`, within the two limits on people.
    max_pattern_cells: int = 2_000_000
    min_pattern_people: int = 500
    max_pattern_people: int = 20_000
    pattern_count: int = 1000
    max_pattern_length: int = 3
    patterns_per_type: int = 3
    min_pattern_residual: float = 2
    min_pattern_excess: float = 0.05  # of a type's support over the overall support

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", validate_count("seed", self.seed, minimum=0))

    def is_continuous(self, values: pd.Series) -> bool:
        """Return whether the covariate `values` is shown in quartiles and tested as a trend."""
        return values.dtype.kind in "iuf" and values.nunique() > self.max_discrete_values
