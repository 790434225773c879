"""The results of a study's steps, and the statistics that derive from them."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from lifecourse import cluster, discrepancy, regression, trees
from lifecourse._core.public_api import public
from lifecourse.data.sequences import Sequences
from lifecourse.events._inference.discriminant import Discriminant
from lifecourse.events._sequences import Events
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.report._script import Script
from lifecourse.report._specification import StudySpec

_CSV_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class TypePatterns:
    """The `events` of a sample (if `sampled`) or of all people, and their `compared` patterns."""

    events: Events
    compared: Discriminant
    sampled: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResults:
    """What the pipeline computes and the report displays. `Study` documents the attributes."""

    specification: StudySpec
    seqs: Sequences
    distances: Distances
    solutions: cluster.Solutions
    typology: cluster.Typology
    script: Script
    robustness: cluster.Robustness | None = None
    anovas: dict[Hashable, discrepancy.Anova] = field(default_factory=dict)
    multifactor: discrepancy.Multifactor | None = None
    logit: regression.Logit | None = None
    tree: trees.DiscrepancyTree | None = None
    patterns: TypePatterns | None = None
    checked: int | None = None
    tested: int | None = None
    complete: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        """The name of the data in the report's heading."""
        return self.specification.title

    @property
    def by(self) -> list[Hashable]:
        """The names of the covariates by which the types are compared."""
        return list(self.specification.by)

    @property
    def seed(self) -> int:
        """The seed of every random step."""
        return self.specification.seed

    @property
    def k_was_given(self) -> bool:
        """Whether the number of types was requested, and not selected by the silhouette."""
        return self.specification.k is not None

    @property
    def is_sampled(self) -> bool:
        """Whether the types came from CLARA, with no matrix of all pairs."""
        return not self.distances.is_stored

    @property
    def shown(self) -> list[int]:
        """The selected number of types, and the neighbouring numbers that the report displays."""
        k = len(self.typology)
        nearest = sorted(self.solutions.typologies, key=lambda other: (abs(other - k), other))
        return sorted(nearest[: 5 if k <= 6 else 3])

    @public
    def type_silhouettes(self, k: int) -> pd.Series:
        """Return each type's weighted mean silhouette width; with CLARA, from a sample.

        Parameters
        ----------
        k
            The number of types, which selects one of `solutions`.

        Returns
        -------
        pandas.Series
            The width, by type.
        """
        d = self._silhouette_distances
        weights = d.people.weights
        types = d.people.align(self.solutions[k], "types").to_numpy()
        terms = pd.DataFrame({"width": weights * cluster.silhouettes(d, types), "weight": weights})
        totals = terms.groupby(types).sum()
        return totals["width"] / totals["weight"]

    def clusters(self) -> pd.DataFrame:
        """Return the table of clusters.csv.

        Returns
        -------
        pandas.DataFrame
            By id: the `cluster`; its `silhouette` and bootstrap `stability`, if they were computed
            for all people; and the cluster in each neighbouring solution.
        """
        columns = {"cluster": self.typology.labels.astype("Int64")}
        if not self.is_sampled:
            silhouettes = cluster.silhouettes(self.distances, self.typology)
            columns["silhouette"] = silhouettes.round(_CSV_DECIMALS)
        if self.robustness and not self.checked:
            columns["stability"] = self.robustness.stability.round(_CSV_DECIMALS)
        for k in self.shown:
            if k != len(self.typology):
                columns[f"cluster_of_{k}"] = self.solutions[k].labels.astype("Int64")
        return pd.DataFrame(columns).reindex(self.seqs.ids).rename_axis("id")

    @cached_property
    def _silhouette_distances(self) -> Distances:
        if not self.is_sampled:
            return self.distances
        seqs = get_clustered_sequences(self)
        sample_size = min(
            self.specification.silhouette_sample_size, int(seqs.people.design.get_sample_size())
        )
        sample = seqs.sample(sample_size, seed=self.seed)
        rows = seqs.people.get_row_indices(sample.ids, "ids")
        return replace(self.distances.take(rows, materialize=True), people=sample.people)


def get_clustered_sequences(results: StudyResults) -> Sequences:
    """Return the sequences that have an observed state, and therefore a type."""
    seqs = results.distances.sequences
    assert isinstance(seqs, Sequences)
    return seqs
