"""The regression tree of distances between sequences (Studer and others 2011)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum, sum_sorted
from lifecourse._core.public_api import public
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count, validate_number
from lifecourse._sample.people import People, PerPerson
from lifecourse._stats.formula import Terms
from lifecourse._stats.permutation import PermutationSample, run_permutation_test
from lifecourse.data.channels import SequenceData
from lifecourse.pairwise.distance_matrix import (
    Distances,
    check_working_copy_memory,
    validate_distances,
)
from lifecourse.pairwise.reductions.sum_of_squares import SumOfSquares
from lifecourse.trees._base import Tree
from lifecourse.trees._builder import (
    NodeEvaluation,
    SelectedSplit,
    get_leaf_numbers,
    grow_tree,
    validate_max_depth,
)
from lifecourse.trees._discrepancy.criterion import CaseVariable, score_splits
from lifecourse.trees._predictors import Predictor, encode_predictors
from lifecourse.trees._presort import PresortedRows
from lifecourse.trees._pruning import PruningPath
from lifecourse.trees._split_candidates import LevelScan

_JOB = "Growing the tree"


@dataclass(frozen=True, eq=False, repr=False)
class DiscrepancyTree(Tree):
    """A tree whose leaves hold similar sequences.

    A split's gain is the proportion of the root's sum of squares that it explains.
    """

    kind: ClassVar[str] = "discrepancy"
    people: People
    sequences: SequenceData | None

    @property
    def r2(self) -> float:
        """The proportion of the root's sum of squares that the leaves explain."""
        return float(self.gain)

    @property
    def labels(self) -> pd.Series:
        """The number of each person's leaf, by id."""
        return pd.Series(get_leaf_numbers(self.nodes), self.people.ids, name="leaf")

    def describe(self, number: int) -> dict[str, Any]:
        """Return the statistics of a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        dict
            The number of `people`, the weighted `share` and the pseudo-`variance`.
        """
        self._validate_node(number)
        node = self.nodes[number]
        return {"people": self.people.design.count_people(node.rows), **node.statistics}

    def _format_fit(self) -> str:
        return f"R2 {self.r2:.4f}"


@public
def discrepancy(
    d: Distances,
    predictors: Terms,
    *,
    min_share: float = 0.05,
    max_depth: int = 4,
    alpha: float = 0.01,
    permutations: int = 1000,
    squared: bool = False,
    allow_for_selection: bool = True,
    strata: PerPerson = None,
    cluster: PerPerson = None,
    seed: int = 0,
    threads: int | None = None,
) -> DiscrepancyTree:
    """Partition people recursively by the covariate that best explains their distances.

    Each split maximises the pseudo-R² within its node. Missing values form a level that may join
    either side, so no row is dropped. In R: `disstree` and `seqtree`.

    Parameters
    ----------
    d
        The distances, with the covariates of their people.
    predictors
        Covariates, as "sex + age" or a list. Numbers and ordered categories are cut in order.
    min_share
        The minimum proportion of the total weight in a node.
    max_depth
        The maximum number of splits above a leaf.
    alpha
        A split is made only if its permutation p-value is at most this.
    allow_for_selection
        Whether the best split is compared with the best split of each permutation, which keeps the
        error rate at `alpha`. `False` tests it as if it had been specified in advance, as TraMineR
        does, and so splits more often.
    permutations, seed, squared, strata, cluster
        As in `discrepancy.anova`.
    threads
        The maximum number of threads. It does not affect the result.

    Returns
    -------
    DiscrepancyTree
        The tree, whose `r2` is the proportion of the sum of squares that it explains.

    References
    ----------
    Studer, M., Ritschard, G., Gabadinho, A. and Müller, N. S. (2011). Discrepancy analysis of state
    sequences. Sociological Methods and Research 40(3), 471-510.
    """
    validate_distances(d)
    alpha = validate_number("alpha", alpha, positive=True, maximum=1)
    permutations = validate_count("permutations", permutations, minimum=0)
    if alpha * (permutations + 1) < 1:
        raise InputError(
            t"{Argument('permutations', permutations)} can never reach {Argument('alpha', alpha)}.",
            hint="Raise one of them.",
        )
    max_depth = validate_max_depth(max_depth)
    covariates, notes = encode_predictors(d.people.covariates, predictors, d.people)
    criterion = _DiscrepancyCriterion(
        d=d,
        sort_keys=[d.of_row, *(covariate.codes for covariate in covariates)],
        min_proportion=validate_number("min_share", min_share, maximum=0.5),
        alpha=alpha,
        permutation_count=permutations,
        seed=validate_count("seed", seed, minimum=0),
        squared=squared,
        allow_for_selection=allow_for_selection,
        strata=strata,
        cluster=cluster,
    )
    max_submatrix_rows = _compute_max_submatrix_rows(d, covariates if max_depth else [])
    check_working_copy_memory(d, max_submatrix_rows, job=f"{_JOB} with a node")
    presorted = PresortedRows.from_predictors(covariates)
    nodes = grow_tree(presorted, criterion, d.people.weights, max_depth)
    path = PruningPath.from_cost_complexity(nodes)
    return DiscrepancyTree(nodes, path, tuple(notes), d.people, d.sequences)


def _compute_max_submatrix_rows(d: Distances, predictors: list[Predictor]) -> int:
    """Return an upper bound of the unique sequences in any node whose submatrix is copied.

    A child of the root lacks at least one level of a predictor, and thus the sequences that occur
    only at that level.
    """
    rows = np.flatnonzero(d.people.weights)
    unique_indices = d.of_row[rows]
    unique_count = d.source.row_count
    root_unique_count = int(np.count_nonzero(np.bincount(unique_indices)))
    if root_unique_count < unique_count:
        return root_unique_count
    max_unique_count = 0
    for predictor in predictors:
        codes = predictor.codes[rows]
        is_present = np.bincount(codes) > 0
        if np.count_nonzero(is_present) < 2:
            continue
        sequence_codes = np.empty(unique_count, codes.dtype)
        sequence_codes[unique_indices] = codes
        has_one_level = np.ones(unique_count, bool)
        has_one_level[unique_indices[codes != sequence_codes[unique_indices]]] = False
        exclusive_counts = np.bincount(sequence_codes[has_one_level], minlength=len(is_present))
        max_unique_count = max(
            max_unique_count, unique_count - int(exclusive_counts[is_present].min())
        )
    return max_unique_count


@dataclass(eq=False)
class _DiscrepancyCriterion:
    """Selects the split with the largest explained sum of squares, if it is significant."""

    d: Distances
    sort_keys: list[AnyArray]
    min_proportion: float
    alpha: float
    permutation_count: int
    seed: int
    squared: bool
    allow_for_selection: bool
    strata: PerPerson
    cluster: PerPerson
    root_variance: float = 0.0

    def evaluate_node(
        self, number: int, rows: IndexArray, scans: list[LevelScan]
    ) -> NodeEvaluation:
        squares = self._compute_sum_of_squares(rows)
        weights = self.d.people.weights
        proportion = sum_sorted(weights[rows]) / sum_sorted(weights)
        case_count = len(squares.cases)
        statistics = {"share": proportion, "variance": squares.total / case_count}
        if number == 1:
            self.root_variance = statistics["variance"]
        min_weight = self.min_proportion / proportion * case_count * (1 - 1e-12)
        if not scans or not squares.total or 2 * min_weight > case_count:
            return statistics, None

        variables = [
            CaseVariable.from_codes(
                scan.get_level_indices(squares.cases.rows),
                len(scan.levels),
                is_ordered=scan.is_ordered,
                min_weight=min_weight,
            )
            for scan in scans
        ]
        scores = score_splits(squares, variables, np.arange(case_count)[None])
        max_gains = np.array([max(0, scan_scores.gains.max()) for scan_scores in scores])
        scan_index = int(find_first_maximum(max_gains))
        (gains,) = scores[scan_index].gains
        if gains.max() <= 1e-12 * squares.total:
            return statistics, None
        candidate_index = find_first_maximum(gains)
        subset_masks = scores[scan_index].left_levels
        if subset_masks is None:
            left_levels = scans[scan_index].get_left_levels(candidate_index)
        else:
            left_levels = subset_masks[0, candidate_index]

        if not self.allow_for_selection:
            sides = left_levels[variables[scan_index].codes]
            variables = [CaseVariable.from_codes(sides, 2, is_ordered=True, min_weight=0.0)]
        p_value = self._compute_p_value(number, squares, variables)
        if p_value > self.alpha:
            return statistics, None
        gain = float(gains[candidate_index] / case_count * proportion / self.root_variance)
        test = {"r2": float(gains[candidate_index] / squares.total), "p_value": p_value}
        return statistics, SelectedSplit(scans[scan_index], left_levels, gain, test)

    def _compute_sum_of_squares(self, rows: IndexArray) -> SumOfSquares:
        d = self.d
        row_mask = np.zeros(len(d), bool)
        row_mask[rows] = True
        cases = PermutationSample.from_people(
            d.people, self.sort_keys, row_mask=row_mask, strata=self.strata, cluster=self.cluster
        )
        unique_indices, inverse_indices = np.unique(d.of_row[cases.rows], return_inverse=True)
        matrix = d.pairs
        if len(unique_indices) < matrix.row_count:
            matrix = matrix.extract_submatrix(unique_indices, job=_JOB)
        return SumOfSquares.from_cases(matrix, inverse_indices, cases, squared=self.squared)

    def _compute_p_value(
        self, number: int, squares: SumOfSquares, variables: list[CaseVariable]
    ) -> float:
        """Return the permutation p-value of the maximum statistic over all candidate splits."""

        def compute_max_statistics(permutations: IndexArray) -> FloatArray:
            scores = score_splits(squares, variables, permutations)
            statistics = np.hstack([scan_scores.test_statistics for scan_scores in scores])
            return statistics.max(axis=1, keepdims=True)

        distribution = run_permutation_test(
            compute_max_statistics,
            squares.cases,
            permutations=self.permutation_count,
            seed=[self.seed, number],
            block_size=256,
            early_stop_p_value=self.alpha,
        )
        return float(distribution.p_values[0])
