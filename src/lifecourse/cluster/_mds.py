"""Classical multidimensional scaling (MDS), exact or by landmarks."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.messages import Argument, Message
from lifecourse._core.numeric import find_first_maximum, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse.cluster._memory import (
    MATVEC_VECTOR_COUNT,
    add_store_hint,
    check_matrix_memory,
    estimate_workspace_bytes,
)
from lifecourse.pairwise.distance_matrix import (
    Distances,
    validate_distances,
)
from lifecourse.pairwise.reductions.matvec import multiply_matrix
from lifecourse.pairwise.reductions.subsampling import WeightedSampler
from lifecourse.pairwise.storage.condensed import CondensedMatrix, count_pairs
from lifecourse.pairwise.storage.lazy import LazyMatrix

_MAX_EXACT_SEQUENCE_COUNT = 5000  # the default, for distances that are not stored
_MAX_DENSE_ROW_COUNT = 200
_EXTRA_DIMENSION_COUNT = 8
_LANCZOS_VECTOR_COUNT = 48  # the basis of ARPACK, and its copy
_VECTORS_PER_DIMENSION = 6
_EXACT_HINT = Message(t"Pass {Argument('exact', False)}, which uses landmarks and needs no matrix.")


@dataclass(frozen=True, eq=False, repr=False)
class Scaling(Result):
    """The result of multidimensional scaling.

    Attributes
    ----------
    coordinates
        By id, the coordinates on the dimensions 1, 2 and so on.
    eigenvalues
        The eigenvalue of each dimension.
    shares
        The eigenvalues divided by the total sum of squares. Distances that are not Euclidean also
        have negative eigenvalues, so the shares of many dimensions can sum to more than 1.
    exact
        False if the coordinates were derived from the distances to landmarks.
    """

    coordinates: pd.DataFrame
    eigenvalues: pd.Series
    shares: pd.Series
    exact: bool

    def to_document(self) -> Document:
        """Return the proportions explained and the first coordinates."""
        method = "Classical scaling" if self.exact else "Approximate scaling by landmarks"
        explained = ", ".join(f"{proportion:.1%}" for proportion in self.shares)
        return Document(
            f"{method}; the dimensions explain {explained}",
            [Table("coordinates", self.coordinates, float_format=".3f", max_rows=10)],
        )


@public
def mds(
    d: Distances,
    dimensions: int = 2,
    *,
    squared: bool = True,
    exact: bool | None = None,
    landmarks: int = 200,
    seed: int = 0,
    threads: int | None = None,
) -> Scaling:
    """Embed people as points whose Euclidean distances approximate `d`, with weights.

    The coordinates are the leading eigenvectors of the doubly centred matrix of squared distances.
    A dimension beyond the rank of the data is 0 for every person. Each axis is oriented so that its
    most extreme coordinate is positive. In R: `cmdscale` and `wcmdscale`.

    Parameters
    ----------
    d
        The distances between all pairs.
    dimensions
        The number of dimensions.
    squared
        False scales the square roots of the distances, which is the geometry of the pseudo-ANOVA.
    exact
        True uses the matrix. False scales only the landmarks, and derives all coordinates from the
        distances to those. By default the result is exact unless the distances are not stored and
        there are over 5,000 distinct sequences.
    landmarks
        The number of people drawn as landmarks, in proportion to the weights.
    seed
        The seed for drawing the landmarks.
    threads
        The maximum number of threads.

    Returns
    -------
    Scaling
        The coordinates and the eigenvalues.

    References
    ----------
    Gower (1966). Some distance properties of latent root and vector methods used in multivariate
    analysis. Biometrika 53, 325-328.

    de Silva and Tenenbaum (2004), for landmarks.
    """
    validate_distances(d)
    validate_choice("exact", exact, (None, True, False))
    dimensions = validate_count("dimensions", dimensions)
    landmarks = validate_count("landmarks", landmarks, minimum=dimensions + 1)
    proportions = to_proportions(d.unique_weights)
    if exact is None:
        exact = d.is_stored or d.source.row_count <= _MAX_EXACT_SEQUENCE_COUNT
    if exact:
        _check_exact_memory(d, dimensions)
        points, variances = _compute_classical_scaling(d.pairs, proportions, dimensions, squared)
        upper_products = multiply_matrix(d.pairs, proportions[None], squared=squared, upper=True)
        total_variance = float(upper_products[0] @ proportions)
    else:
        generator = np.random.default_rng(validate_count("seed", seed, minimum=0))
        quantiles = (np.arange(landmarks) + generator.random(landmarks)) / landmarks
        draws = d.of_row[WeightedSampler.from_distances(d).get_rows_at(quantiles)]
        points, variances, total_variance = _compute_landmark_scaling(
            d, draws, proportions, dimensions, squared
        )
    extreme_coordinates = points[np.arange(dimensions), find_first_maximum(np.abs(points))]
    points *= np.sign(extreme_coordinates)[:, None]
    index = pd.RangeIndex(1, dimensions + 1, name="dimension")
    eigenvalues = variances * d.people.design.get_sample_size()
    return Scaling(
        coordinates=pd.DataFrame(points.T[d.of_row], d.ids, index),
        eigenvalues=pd.Series(eigenvalues, index, name="eigenvalue"),
        shares=pd.Series(variances / (total_variance or 1), index, name="share"),
        exact=exact,
    )


def count_scaling_vectors(row_count: int, dimensions: int) -> float:
    """Return the workspace of classical scaling, in vectors of `row_count` values."""
    if _should_use_dense_solver(row_count, dimensions):
        dimensions = max(dimensions, row_count)
    return MATVEC_VECTOR_COUNT + _LANCZOS_VECTOR_COUNT + _VECTORS_PER_DIMENSION * dimensions


def _should_use_dense_solver(row_count: int, dimensions: int) -> bool:
    return row_count <= max(_MAX_DENSE_ROW_COUNT, 3 * dimensions)


def _check_exact_memory(d: Distances, dimensions: int) -> None:
    vector_count = count_scaling_vectors(d.source.row_count, dimensions)
    check_matrix_memory(
        d,
        job="Classical scaling",
        hint=add_store_hint(d, _EXACT_HINT),
        workspace_bytes=estimate_workspace_bytes(
            d, sequence_vectors=vector_count, person_vectors=2 * dimensions
        ),
    )


def _check_landmark_memory(d: Distances, landmark_count: int, dimensions: int) -> None:
    vector_count = _VECTORS_PER_DIMENSION * dimensions
    if d.is_stored:
        vector_count += 2 * landmark_count  # their rows of the matrix, and the squares
    landmark_cells = landmark_count * count_scaling_vectors(landmark_count, dimensions)
    check_memory(
        8.0 * (count_pairs(landmark_count) + landmark_cells)
        + estimate_workspace_bytes(d, sequence_vectors=vector_count, person_vectors=2 * dimensions),
        job=f"Scaling {d.source.row_count:,} distinct sequences by {landmark_count:,} landmarks",
        hint=t"Lower {Argument('landmarks')} or {Argument('dimensions')}.",
    )


def _compute_landmark_scaling(
    d: Distances, draws: IndexArray, proportions: FloatArray, dimensions: int, squared: bool
) -> tuple[FloatArray, FloatArray, float]:
    """Return the coordinates, the dimensions' variances and the total variance.

    The landmarks are scaled in extra dimensions, within which the principal axes of all sequences
    are then found.
    """
    landmarks, draw_counts = np.unique(draws, return_counts=True)
    landmark_weights = to_proportions(draw_counts)
    source = d.source
    embedding_dimensions = max(
        dimensions, min(dimensions + _EXTRA_DIMENSION_COUNT, len(landmarks) // 4)
    )
    _check_landmark_memory(d, len(landmarks), embedding_dimensions)
    landmark_points, eigenvalues = _compute_classical_scaling(
        source.extract_submatrix(landmarks, job="Scaling"),
        landmark_weights,
        embedding_dimensions,
        squared,
    )
    divisors = 2 * np.where(eigenvalues > 0, eigenvalues, 1)
    # The last row gives each sequence's mean distance to the landmarks.
    projection = np.vstack(
        [-landmark_points * landmark_weights / divisors[:, None], landmark_weights]
    )
    project = partial(_project_distances, projection, 2 if squared else 1)
    if isinstance(source, LazyMatrix):
        blocks = source.map_column_blocks(landmarks, np.arange(source.row_count), project)
        projected = np.hstack([block for _, block in blocks])
    else:
        projected = project(source.get_rows(landmarks))
    points = projected[:-1] - (projected[:-1] @ proportions)[:, None]
    variances, axes = np.linalg.eigh((points * proportions) @ points.T)
    leading = np.arange(-1, -1 - dimensions, -1)
    total_variance = float(projected[-1] @ proportions) / 2
    return axes[:, leading].T @ points, variances[leading].clip(0), total_variance


def _project_distances(projection: FloatArray, power: int, distances: FloatArray) -> FloatArray:
    return projection @ distances**power


def _compute_classical_scaling(
    matrix: CondensedMatrix, proportions: FloatArray, dimensions: int, squared: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the coordinates, with a row for each dimension, and the dimensions' variances."""
    row_count = matrix.row_count
    root_weights = np.sqrt(proportions)

    def multiply_centered(vectors: FloatArray) -> FloatArray:
        """Return the weighted rows of `vectors` times the doubly centred matrix."""
        weighted = root_weights * vectors
        products = multiply_matrix(
            matrix, weighted - weighted.sum(axis=1, keepdims=True) * proportions, squared=squared
        )
        return np.asarray((products @ proportions)[:, None] - products) / 2

    with show_progress("Scaling"):
        if _should_use_dense_solver(row_count, dimensions):
            values, vectors = np.linalg.eigh(root_weights * multiply_centered(np.eye(row_count)))
        else:
            from scipy.sparse.linalg import LinearOperator, eigsh

            operator = LinearOperator(
                (row_count, row_count),
                lambda vector: root_weights * multiply_centered(vector.reshape(1, -1))[0],
                dtype=float,
            )
            initial_vector = np.random.default_rng(0).random(row_count)
            values, vectors = eigsh(operator, dimensions, which="LA", v0=initial_vector, tol=1e-12)
    values, vectors = values[::-1][:dimensions], vectors.T[::-1][:dimensions]
    is_positive = values > 1e-12 * values[0]
    rank = is_positive.sum()
    points = np.zeros((dimensions, row_count))
    variances = np.zeros(dimensions)
    # Projection, unlike division by the weights, also gives coordinates to people with weight 0.
    points[:rank] = multiply_centered(vectors[is_positive]) / np.sqrt(values[is_positive, None])
    variances[:rank] = values[is_positive]
    return points, variances
