"""Select the size of a survival tree by the cross-validated likelihood of its subtrees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._stats.permutation import MAX_CASES
from lifecourse.trees._pruning import PruningPath
from lifecourse.trees._sums import sum_in_row_order
from lifecourse.trees._survival.exposure import EVENTS, ExposureSample
from lifecourse.trees._survival.frailty import GammaFrailtyFit, compute_group_log_likelihoods

# All of the smallest subtrees are evaluated, and a geometric sequence of the larger ones.
_SMALL_SUBTREE_COUNT = 48
_LARGE_SUBTREE_COUNT = 32


@dataclass(frozen=True, eq=False)
class SubtreeCrossValidator:
    """Grows a tree on each training sample, and scores it on held-out `events` and `exposure`."""

    sample: ExposureSample
    grow_path: Callable[[ExposureSample], PruningPath]
    events: FloatArray
    exposure: FloatArray

    def evaluate_path(self, path: PruningPath, fold_count: int, seed: int) -> pd.DataFrame:
        """Return, by number of leaves, the held-out `gain` over the root.

        `std_error` is that of the difference from the best subtree, paired by unit.
        """
        penalties = path.penalties
        subtree_indices = _select_subtrees(len(penalties))
        # A subtree is represented by the geometric mean of its range of penalties.
        mean_penalties = np.append(np.inf, np.sqrt(penalties[1:] * penalties[:-1]))[subtree_indices]
        frequencies = np.zeros(self.sample.unit_codes.max() + 1)
        frequencies[self.sample.unit_codes] = self.sample.unit_frequencies
        case_units, case_folds = _assign_folds(frequencies, fold_count, seed)
        case_count = len(case_units)

        def evaluate_fold(fold: int) -> tuple[FloatArray, FloatArray]:
            test_counts = np.bincount(case_units[case_folds == fold], minlength=len(frequencies))
            training_proportion = 1 - test_counts.sum() / case_count  # gains scale with the sample
            unit_gains = self._compute_unit_gains(
                test_counts / frequencies, mean_penalties * training_proportion
            )
            sums = np.zeros(len(subtree_indices))
            cross_products = np.zeros((len(sums), len(sums)))
            _accumulate_cross_products(
                np.ascontiguousarray(unit_gains), test_counts[test_counts > 0], sums, cross_products
            )
            return sums, cross_products

        folds = range(min(fold_count, case_count))
        results = run_blocks(evaluate_fold, folds, description="Cross-validating")
        # The sums are NaN if one fold has all the events; then there is no evidence for any split.
        gains, products = (
            np.nan_to_num(np.sum(fold_values, axis=0)) for fold_values in zip(*results, strict=True)
        )
        best = int(np.round(gains, 8).argmax())
        squared_differences = products.diagonal() + products[best, best] - 2 * products[best]
        variances = np.maximum(squared_differences - (gains - gains[best]) ** 2 / case_count, 0)
        return pd.DataFrame(
            {
                "min_gain": penalties[subtree_indices],
                "gain": gains,
                "std_error": np.sqrt(variances),
            },
            pd.Index(np.array(path.leaf_counts)[subtree_indices], name="leaves"),
        )

    def _compute_unit_gains(self, test_fractions: FloatArray, penalties: FloatArray) -> FloatArray:
        """Return twice the log-likelihood gain of each held-out unit (rows) at each penalty."""
        from scipy.sparse import csr_array

        sample = self.sample
        training = sample.with_training_fractions(1 - test_fractions[sample.unit_codes])
        if not training.columns[:, EVENTS].any():
            return np.full((np.count_nonzero(test_fractions), len(penalties)), np.nan)
        path = self.grow_path(training)
        leaves = [number for number, node in path.full_tree.items() if node.split is None]
        leaf_indices = np.empty(len(sample.data), np.intp)
        for index, leaf in enumerate(leaves):
            leaf_indices[path.full_tree[leaf].rows] = index
        pruned_leaves = path.find_pruned_leaves(leaves, penalties)
        rates, variances = self._fit_subtrees(training, leaf_indices, pruned_leaves)

        test_rows = np.flatnonzero(training.training_fractions < 1)
        unit_indices = (np.cumsum(test_fractions > 0) - 1)[sample.unit_codes[test_rows]]
        weights = (sample.weights / sample.unit_frequencies)[test_rows]
        cells = (unit_indices, leaf_indices[test_rows])
        shape = (unit_indices.max() + 1, len(leaves))
        events = csr_array((weights * self.events[test_rows], cells), shape)
        exposure = csr_array((weights * self.exposure[test_rows], cells), shape)
        log_likelihoods = events @ np.log(rates)
        if sample.frailty_codes is None:
            log_likelihoods -= exposure @ rates
        else:
            log_likelihoods += compute_group_log_likelihoods(
                events.sum(axis=1)[:, None], exposure @ rates, variances
            )
        return np.asarray(2 * (log_likelihoods - log_likelihoods[:, :1]))

    def _fit_subtrees(
        self, training: ExposureSample, leaf_indices: IndexArray, pruned_leaves: IndexArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the rate of each unpruned leaf (rows) and the frailty variance, in each subtree.

        Rates are shrunk by one pseudo-event at the root's rate, so that none is 0.
        """
        events = sum_in_row_order(leaf_indices, training.weights * self.events)
        exposure = sum_in_row_order(leaf_indices, training.weights * self.exposure)
        full_fit = None
        if training.frailty_codes is not None:
            full_fit = GammaFrailtyFit.from_rows(
                training.frailty_codes, leaf_indices, training.columns
            )
        rates = np.empty(pruned_leaves.shape)
        variances = np.zeros(pruned_leaves.shape[1])
        for index, leaf_numbers in enumerate(pruned_leaves.T):
            codes = np.unique(leaf_numbers, return_inverse=True)[1]
            observed = sum_in_row_order(codes, events)
            expected = sum_in_row_order(codes, exposure)
            if full_fit is not None:
                table = full_fit.exposure @ np.eye(len(observed))[codes]
                fit = GammaFrailtyFit.from_totals(observed, full_fit.group_events, table)
                expected = fit.frailties @ fit.exposure
                variances[index] = fit.variance
            rates[:, index] = ((observed + 1) / (expected + expected.sum() / observed.sum()))[codes]
        return rates, variances


def select_penalty(validation: pd.DataFrame, standard_errors: float) -> float:
    """Return the penalty of the smallest subtree within `standard_errors` of the best."""
    upper_bounds = validation["gain"] + standard_errors * validation["std_error"]
    return float(validation["min_gain"][upper_bounds >= validation["gain"].max() - 1e-8].iloc[0])


def _select_subtrees(subtree_count: int) -> IndexArray:
    """Return the indices of the subtrees to evaluate, counted from the root."""
    small_count = min(_SMALL_SUBTREE_COUNT, subtree_count)
    large_indices = np.geomspace(small_count, subtree_count, _LARGE_SUBTREE_COUNT).round() - 1
    return np.union1d(np.arange(small_count), large_indices.astype(np.intp))


def _assign_folds(
    frequencies: FloatArray, fold_count: int, seed: int
) -> tuple[IndexArray, IndexArray]:
    """Return the unit and the fold of each case. A unit with a frequency of 3 is three cases."""
    if frequencies.sum() > MAX_CASES:
        raise LimitError(
            f"The frequencies sum to {frequencies.sum():,.0f}; cross-validation can assign "
            f"{MAX_CASES:,} people to folds.",
            hint=t"Pass {Argument('folds', 0)}, and {Argument('alpha')} to limit the tree.",
        )
    if frequencies.sum() < 2:
        raise InputError(
            "All rows belong to one person, so none can be held out.",
            hint=t"Check {Argument('id')}.",
        )
    case_units = np.repeat(np.arange(len(frequencies)), frequencies.astype(np.intp))
    return case_units, np.random.default_rng(seed).permutation(len(case_units)) % fold_count


@kernel
def _accumulate_cross_products(
    values: FloatArray, counts: IndexArray, sums: FloatArray, products: FloatArray
) -> None:
    """Use no matrix product, since the threads of BLAS would compete with the other folds."""
    for unit in range(len(values)):
        for i in range(len(sums)):
            value = counts[unit] * values[unit, i]
            sums[i] += value
            for j in range(len(sums)):
                products[i, j] += value * values[unit, j]
