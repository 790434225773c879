"""The design effect of a mobility tree's split on a covariate, which assigns entire people."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse.trees._p_values import RowOutcomes, SplitCandidate, compute_contrast
from lifecourse.trees._sums import cross_tabulate, sum_in_row_order


@dataclass(frozen=True, eq=False)
class TransitionOutcomes(RowOutcomes):
    """Outcomes whose units are people. Each of `covariate_names` is constant within a person."""

    covariate_names: list[Hashable]

    def compute_design_effect(self, candidate: SplitCandidate) -> float:
        """For a covariate, return at least the effect that the people's residuals imply.

        The pooled intraclass correlation underestimates the variance of a side that is dominated
        by a few people with large weights or many state changes.
        """
        pooled_effect = super().compute_design_effect(candidate)
        if candidate.scan.predictor.name not in self.covariate_names:
            return pooled_effect
        return max(pooled_effect, self._compute_second_order_effect(candidate))

    def _compute_second_order_effect(self, candidate: SplitCandidate) -> float:
        """Return Rao and Scott's (1984) second-order correction, as a divisor of G² on its df."""
        assert self.unit_codes is not None
        rows = candidate.scan.rows
        sides = candidate.get_row_sides()
        categories = self.categories[rows]
        observed = self.observed[rows]
        side_totals = sum_in_row_order(sides, observed)
        counts = sum_in_row_order(categories, observed)
        contrast = compute_contrast(side_totals)
        person_indices, person_codes = pd.factorize(self.unit_codes[rows])
        scores = observed * contrast[sides] / np.sqrt(self.unit_frequencies[rows])
        shape = (len(person_codes), len(counts))
        table = cross_tabulate(person_indices, categories, scores, shape)[:, counts > 0]
        rates = counts[counts > 0] / counts.sum()
        residuals = (table - np.outer(table.sum(axis=1), rates)) / np.sqrt(rates)
        covariance = residuals.T @ residuals / (side_totals @ contrast**2)
        null_mean = covariance.trace()
        df = len(rates) - 1

        # The cube root of χ² / df is nearly normal (Wilson and Hilferty 1931).
        nominal_variance = 2 / (9 * df)
        actual_variance = 2 / 9 * ((covariance / null_mean) ** 2).sum()
        cube_root = np.cbrt(candidate.statistic / null_mean)
        z_score = (cube_root - 1 + actual_variance) / np.sqrt(actual_variance)
        chi_square = df * (1 - nominal_variance + z_score * np.sqrt(nominal_variance)) ** 3
        return float(candidate.statistic / chi_square)
