"""The rows that enter a regression, with their model matrix and sampling design."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from lifecourse._core.document import Exclusion
from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.typing import BoolArray, FloatArray
from lifecourse._sample.cluster_df import ClusterDf
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.people import People, PerPerson
from lifecourse._stats.coefficients import Coefficients
from lifecourse._stats.formula import Terms
from lifecourse._stats.model_matrix import ModelMatrix, build_people_matrix

INTERCEPT = "Intercept"


def get_people(data: Any) -> People:
    """Return the people of sequences, channels, distances or events."""
    people = getattr(data, "people", None)
    if not isinstance(people, People):
        raise InputError(
            f"data must be Sequences, Channels, Distances or Events, not {type(data).__name__}.",
            hint="Make it with lc.from_wide, which keeps a table's other columns as covariates.",
        )
    return people


def describe_exclusions(row_count: int) -> list[Exclusion]:
    """Return the exclusion of `row_count` incomplete rows."""
    return [Exclusion(row_count, "with a missing outcome, covariate or cluster")]


@dataclass(frozen=True, eq=False)
class EstimationSample:
    """The rows that have an outcome, every variable, a cluster and a positive weight."""

    matrix: ModelMatrix
    design: SampleDesign
    excluded_count: int

    @classmethod
    def from_people(
        cls, people: People, terms: Terms, has_outcome: BoolArray, cluster: PerPerson
    ) -> Self:
        """Select the rows, and build their model matrix."""
        design = people.design
        has_weight = people.weights > 0
        candidate_mask = has_outcome & has_weight
        if cluster is not None:
            cluster_codes = people.group_by(cluster, "cluster").codes
            design = design.with_clusters(cluster_codes)
            candidate_mask &= cluster_codes >= 0
        matrix = build_people_matrix(people, terms, candidate_mask)
        sample = cls(
            matrix, design.take(matrix.row_mask), int((has_weight & ~matrix.row_mask).sum())
        )
        if sample.cluster_df and sample.cluster_df.cluster_count < 2:
            raise InputError(t"{Argument('cluster')} has only one value.", hint="Leave it out.")
        return sample

    @cached_property
    def weights(self) -> FloatArray:
        """The weights, scaled to a mean of 1 for each person."""
        return self.design.scale_weights()

    @cached_property
    def cluster_df(self) -> ClusterDf | None:
        """The degrees of freedom of the clusters, or None if people are independent."""
        return self.design.compute_cluster_df(self.matrix.values, self.weights)

    def build_coefficients(
        self, index: pd.Index, estimates: FloatArray, covariance: FloatArray, inflation: float = 1.0
    ) -> Coefficients:
        """Attach the reference distribution to estimates and their robust `covariance`.

        The covariance is multiplied by `inflation`, a small-sample factor.
        """
        coefficients = Coefficients(index, estimates, covariance * inflation)
        if self.cluster_df is None:
            return coefficients
        cluster_count = self.cluster_df.cluster_count
        return coefficients.with_clusters(
            self.cluster_df,
            self.matrix.specification.column_names,
            inflation * cluster_count / (cluster_count - 1),
        )
