"""Estimates with their covariance: coefficient tables, confidence intervals and Wald tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.numeric import invert_symmetric
from lifecourse._core.typing import BoolArray, FloatArray
from lifecourse._sample.cluster_df import ClusterDf

_NORMAL_QUANTILE_95 = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Labelled estimates, their covariance, and their reference distribution.

    Tests and intervals use the normal distribution, or t if there is a `cluster_df`.

    Attributes
    ----------
    between_proportions
        With clusters, the proportion of each estimate's column that lies between them.
    small_sample_factor
        The factor, such as G / (G − 1), that `covariance` includes. The t reference replaces it.
    """

    index: pd.Index
    estimates: FloatArray
    covariance: FloatArray
    cluster_df: ClusterDf | None = None
    between_proportions: FloatArray | None = None
    small_sample_factor: float = 1.0

    def with_clusters(
        self, cluster_df: ClusterDf, column_names: Sequence[str], small_sample_factor: float
    ) -> Self:
        """Use the t reference of `cluster_df`, which describes the columns `column_names`.

        An estimate whose term is not one of those columns, such as an intercept, counts as
        lying entirely between clusters.
        """
        by_column = dict(zip(column_names, cluster_df.between_proportions, strict=True))
        terms = self.index.get_level_values("term")
        return replace(
            self,
            cluster_df=cluster_df,
            between_proportions=np.array([by_column.get(term, 1.0) for term in terms]),
            small_sample_factor=small_sample_factor,
        )

    def with_infinite(self, is_infinite: BoolArray, signs: FloatArray) -> Self:
        """Replace separated estimates by infinity, signed like `signs`, and their errors by NaN."""
        estimates = np.where(is_infinite, np.copysign(np.inf, signs), self.estimates)
        covariance = np.where(is_infinite | is_infinite[:, None], np.nan, self.covariance)
        return replace(self, estimates=estimates, covariance=covariance)

    def to_table(self) -> pd.DataFrame:
        """Return each estimate with its standard error, z, p-value and 95% interval."""
        from scipy.special import ndtr

        std_errors = np.sqrt(np.maximum(np.diag(self.covariance), 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            z = self.estimates / std_errors
        if self.cluster_df is None or self.between_proportions is None:
            p_values = 2 * ndtr(-np.abs(z))
            half_widths = _NORMAL_QUANTILE_95 * std_errors
            df_column = {}
        else:
            df = self.cluster_df.get_df(self.between_proportions)
            p_values = self.cluster_df.compute_wald_p_value(z**2 * self.small_sample_factor, 1, df)
            uncorrected_errors = std_errors / np.sqrt(self.small_sample_factor)
            half_widths = uncorrected_errors * self.cluster_df.compute_critical_value(0.95, df)
            df_column = {"cluster_df": df}
        columns = {
            "estimate": self.estimates,
            "std_error": std_errors,
            "z": z,
            "p_value": p_values,
            "low": self.estimates - half_widths,
            "high": self.estimates + half_widths,
        }
        return pd.DataFrame(columns | df_column, self.index)

    def test_jointly(self, hypotheses: Mapping[str, Sequence[int]]) -> pd.DataFrame:
        """For each named list of indices, return the Wald test that those estimates are all 0."""
        from scipy.special import chdtrc

        subsets = [list(indices) for indices in hypotheses.values()]
        statistics = np.array([self._compute_wald_statistic(indices) for indices in subsets])
        df = np.array([len(indices) for indices in subsets], int)
        columns = {"statistic": statistics, "df": df, "p_value": chdtrc(df, statistics)}
        if self.cluster_df is not None and self.between_proportions is not None:
            between = np.array([self.between_proportions[indices].mean() for indices in subsets])
            denominator_df = self.cluster_df.get_df(between)
            uncorrected = statistics * self.small_sample_factor
            columns["p_value"] = self.cluster_df.compute_wald_p_value(
                uncorrected, df, denominator_df
            )
            columns["cluster_df"] = denominator_df
        return pd.DataFrame(columns, pd.Index(list(hypotheses), name="term"))

    def _compute_wald_statistic(self, indices: list[int]) -> float:
        estimates = self.estimates[indices]
        if not np.isfinite(estimates).all():
            return np.nan
        covariance = self.covariance[np.ix_(indices, indices)]
        # Inverting correlations makes the pseudo-inverse independent of the columns' units.
        scale = np.sqrt(np.maximum(np.diag(covariance), 0))
        scale[scale == 0] = 1
        z = estimates / scale
        return float(z @ invert_symmetric(covariance / np.outer(scale, scale)) @ z)
