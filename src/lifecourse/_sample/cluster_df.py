"""Degrees of freedom of cluster-robust statistics.

A sandwich variance from G clusters is biased downwards and imprecise. If a balanced regression has
k terms that are constant within clusters, then z √(d / G) is exactly t on d = G − 1 − k degrees of
freedom. Here k and each term's contribution to it are fractions: the proportion of a column's
variance that lies between clusters. A term that varies only within clusters has d = G − 1.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lifecourse._core.numeric import invert_symmetric, sum_rows_by_code
from lifecourse._core.typing import FloatArray, IndexArray

_MIN_DF = 0.5  # below this, the clusters carry no information on an estimate's variance


@dataclass(frozen=True, eq=False)
class ClusterDf:
    """The degrees of freedom that a model's columns leave to its clusters.

    Attributes
    ----------
    between_proportions
        For each column, the proportion of its variance that lies between clusters.
    model_df
        The degrees of freedom between clusters that the columns use together.
    """

    cluster_count: int
    between_proportions: FloatArray
    model_df: float

    @classmethod
    def from_columns(cls, cluster_codes: IndexArray, x: FloatArray, weights: FloatArray) -> Self:
        """Decompose the weighted variance of the columns `x` by cluster."""
        x = x - np.average(x, axis=0, weights=weights)
        weighted_x = x * weights[:, None]
        cluster_totals = sum_rows_by_code(weighted_x, cluster_codes)
        cluster_weights = sum_rows_by_code(weights, cluster_codes)
        bread = invert_symmetric(weighted_x.T @ x)
        between = bread @ (cluster_totals.T / cluster_weights) @ cluster_totals
        proportions = np.diag(between @ bread) / np.maximum(np.diag(bread), 1e-300)
        return cls(len(cluster_weights), proportions, float(np.trace(between)))

    def get_df(self, between_proportion: FloatArray | float = 1.0) -> Any:
        """Return the degrees of freedom of a term, or NaN if none remain."""
        df = np.round(self.cluster_count - 1 - self.model_df * between_proportion, 9)
        return np.where(df < _MIN_DF, np.nan, df)[()]

    def compute_wald_p_value(self, statistic: Any, column_count: Any, df: Any) -> Any:
        """Return the p-value of a Wald statistic that has no small-sample factor.

        The reference distribution is Hotelling's F, as in Korn and Graubard (1990).
        """
        from scipy.special import fdtrc

        denominator_df = df - column_count + 1
        denominator_df = np.where(denominator_df < _MIN_DF, np.nan, denominator_df)
        f = statistic * denominator_df / (self.cluster_count * column_count)
        return fdtrc(column_count, denominator_df, f)

    def compute_critical_value(self, level: float, df: Any) -> Any:
        """Return an interval's half-width, in standard errors without a small-sample factor."""
        from scipy.special import stdtrit

        return stdtrit(df, 0.5 + level / 2) * np.sqrt(self.cluster_count / df)


def compute_score_p_value(
    statistic: Any, column_count: Any, cluster_count: float, model_df: Any = 0.0
) -> Any:
    """Return the p-value of (Σ U)' (Σ U U')⁻¹ (Σ U), where U is the score of a cluster.

    The statistic divided by `cluster_count` has a beta distribution, equivalent to Hotelling's F.
    """
    from scipy.special import betaincc

    denominator_df = cluster_count - column_count - model_df
    denominator_df = np.where(denominator_df < _MIN_DF, np.nan, denominator_df)
    return betaincc(column_count / 2, denominator_df / 2, np.clip(statistic / cluster_count, 0, 1))
