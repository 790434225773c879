"""The multi-factor analysis of pseudo-variance: each term's effect, given the other terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Exclusion, Table
from lifecourse._core.formatting import format_count
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory, fits_in_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import PerPerson
from lifecourse._stats.formula import Terms
from lifecourse._stats.model_matrix import build_people_matrix
from lifecourse._stats.permutation import PermutationSample, run_permutation_test
from lifecourse._stats.standardization import Standardization
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.pairwise.reductions.matvec import BAND_BYTES_PER_ROW, compute_bilinear_forms
from lifecourse.pairwise.reductions.sum_of_squares import SumOfSquares
from lifecourse.pairwise.storage.base import PairStore

_COLUMNS_PER_BLOCK = 512  # permutations times columns of the model matrix


@dataclass(frozen=True, eq=False, repr=False)
class Multifactor(Result):
    """A multi-factor pseudo-ANOVA.

    Attributes
    ----------
    table
        `df`, `r2`, `f` and `p_value` for each term and for the "Total".
    permuted, observed
        The tested F ratios under each permutation and in the data.
    left_out
        The number of rows that were excluded because a covariate is missing.
    """

    table: pd.DataFrame
    permuted: pd.DataFrame
    observed: pd.Series
    left_out: int

    def to_document(self) -> Document:
        """Return the table of terms."""
        return Document(
            f"Multi-factor pseudo-ANOVA: {format_count(len(self.permuted), 'permutation')}",
            [Table("table", self.table, missing_text="NaN")],
            exclusions=[Exclusion(self.left_out, "with a missing covariate")],
        )


@public
def multifactor(
    d: Distances,
    terms: Terms,
    *,
    permutations: int = 1000,
    seed: int = 0,
    squared: bool = False,
    strata: PerPerson = None,
    cluster: PerPerson = None,
    threads: int | None = None,
) -> Multifactor:
    """Test the discrepancy that each term explains, given all the others. In R: `dissmfacw`.

    A term's sum of squares is the decrease in the explained sum of squares when its columns are
    removed from the model. All covariates are permuted together. Weights are used as in `anova`.

    Parameters
    ----------
    d
        The distances between all pairs.
    terms
        A formula such as "sex + age + sex:age", or a list of covariates. Numeric covariates have a
        linear effect. Rows with a missing covariate are excluded and counted.
    permutations
        The number of permutations. The smallest possible p-value is 1 / (permutations + 1).
    seed
        The seed of the permutations.
    squared
        Whether to square the distances first, as Euclidean distances should be.
    strata
        Permute only within these groups.
    cluster
        Permute these groups, such as households, as units. The covariates must be constant within
        each.
    threads
        The maximum number of threads.

    Returns
    -------
    Multifactor
        The pseudo-R², pseudo-F ratio and p-value of each term and of the whole model.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    Sociological Methods & Research.
    """
    validate_distances(d)
    permutations = validate_count("permutations", permutations, minimum=0)
    people = d.people
    has_weight = people.weights > 0
    model_matrix = build_people_matrix(people, terms, has_weight)
    profiles, profile_indices = np.unique(model_matrix.values, axis=0, return_inverse=True)
    profile_codes = np.full(len(people), -1)
    profile_codes[model_matrix.row_mask] = profile_indices
    cases = PermutationSample.from_people(
        people,
        [d.of_row, profile_codes],
        row_mask=model_matrix.row_mask,
        strata=strata,
        cluster=cluster,
    )
    column_count = profiles.shape[1]
    block_size = 1 + cases.limit_block_size(_COLUMNS_PER_BLOCK) // column_count
    _check_workspace_memory(
        d.source, len(cases), column_count, min(block_size, max(permutations, 1))
    )

    _, standardized = Standardization.fit_transform(profiles[profile_codes[cases.rows]])
    term_indices = {**model_matrix.specification.term_indices, "Total": list(range(column_count))}
    model = _DistanceRegression(
        SumOfSquares.from_cases(d.pairs, d.of_row[cases.rows], cases, squared=squared),
        np.ascontiguousarray(standardized.T),
        list(term_indices.values()),
    )
    del standardized
    distribution = run_permutation_test(
        lambda donors: model.compute_statistics(donors)[0],
        cases,
        permutations=permutations,
        seed=seed,
        serial=True,  # the matrix products use the threads themselves
        block_size=block_size,
    )
    _, (f,), (r2,) = model.compute_statistics(np.arange(len(cases))[None])
    names = pd.Index(list(term_indices), name="term")
    columns = {"df": model.df, "r2": r2, "f": f, "p_value": distribution.p_values}
    return Multifactor(
        table=pd.DataFrame(columns, names),
        permuted=pd.DataFrame(distribution.permuted, columns=names),
        observed=pd.Series(distribution.observed, names),
        left_out=int((~model_matrix.row_mask & has_weight).sum()),
    )


def _check_workspace_memory(
    store: PairStore, case_count: int, column_count: int, block_size: int
) -> None:
    """Raise `LimitError` unless a block of permutations fits together with the matrix."""
    # Each permuted column has 4 arrays by case, 3 by unique sequence and 8 by column.
    bytes_per_column = 8.0 * (4 * case_count + 3 * store.row_count + 8 * column_count)
    required_bytes = block_size * column_count * bytes_per_column
    if fits_in_memory(store.pending_bytes):  # otherwise the matrix raises, with its own hint
        required_bytes += store.pending_bytes + BAND_BYTES_PER_ROW * store.row_count
    check_memory(
        required_bytes,
        job=f"Permuting {format_count(column_count, 'column')} for {case_count:,} people",
        hint="Merge categories, or analyse a random sample.",
    )


@dataclass(frozen=True, eq=False)
class _DistanceRegression:
    """A linear model of the points that the distances define.

    Attributes
    ----------
    columns
        The transposed, standardised model matrix, with a value for each case on the last axis.
    term_indices
        The columns of each term, and last, all columns.
    """

    squares: SumOfSquares
    columns: FloatArray
    term_indices: list[list[int]]

    @property
    def df(self) -> IndexArray:
        """The degrees of freedom of each term."""
        return np.array([len(indices) for indices in self.term_indices])

    def compute_statistics(self, donors: IndexArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the tested F, the usual F and R², for each permutation (rows) and term."""
        total = self.squares.total
        case_count = len(self.squares.cases)
        explained, null_expectation = self._decompose(self.columns[:, donors].swapaxes(0, 1))
        mean_residual = (total - explained[:, -1:]) / (case_count - len(self.columns) - 1)
        mean_residual = np.where(mean_residual > 1e-13 * total / case_count, mean_residual, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            f = explained / self.df / mean_residual
            tested_f = f
            if self.squares.has_unequal_weights:
                tested_f = f * self.df * total / case_count / null_expectation
            return tested_f, f, explained / total

    def _decompose(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each term's sum of squares, and with unequal weights its null expectation.

        `x` is a stack of transposed model matrices. With S their cross products and P = S⁻¹, a
        term b adds the component of the fit along P[:, b], so all terms follow from one product
        with the distance matrix.
        """
        squares = self.squares
        weights = squares.cases.weights
        x = x - (x @ weights)[..., None] / len(weights)
        precision = np.linalg.pinv((x * weights) @ x.mT, hermitian=True)
        vectors = squares.sum_by_sequence(x)
        gower_form = -compute_bilinear_forms(vectors, squares.multiply(vectors, upper=True)) / 2
        null_form = gower_form
        if squares.has_unequal_weights:
            null_form = (x * squares.null_variances) @ x.mT
        projected = precision @ np.array([gower_form, null_form]) @ precision
        term_sums = []
        for indices in self.term_indices:
            submatrix = np.s_[..., np.array(indices)[:, None], indices]
            term_inverse = np.linalg.pinv(precision[submatrix], hermitian=True)
            term_sums.append((term_inverse * projected[submatrix]).sum(axis=(-2, -1)))
        explained, null_expectation = np.stack(term_sums, axis=-1)
        return explained, null_expectation
