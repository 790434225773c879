"""CLARA: PAM on samples, for data whose distance matrix is too large."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.design import SampleDesign
from lifecourse.cluster._pam import WARD_SAMPLE_SIZE, run_pam_from_ward
from lifecourse.cluster._quality.assessment import Quality, build_quality_tables, quality
from lifecourse.cluster._quality.rand_index import compute_adjusted_rand
from lifecourse.cluster._solutions import Solutions, resolve_cluster_counts
from lifecourse.cluster._typology import Typology, build_typology, validate_clusterable
from lifecourse.data.channels import SequenceData
from lifecourse.measures._base import Measure
from lifecourse.pairwise.compute import distances
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.normalization import Normalization
from lifecourse.pairwise.reductions.subsampling import WeightedSampler, build_sample_distances
from lifecourse.pairwise.storage.condensed import count_pairs
from lifecourse.pairwise.storage.lazy import LazyMatrix

CLARA_SAMPLE_SIZE = 2000
_EVALUATION_SAMPLE_SIZE = 20_000  # the sequences on which the samples' medoids are compared


@dataclass(frozen=True, eq=False, repr=False)
class SampledTypology(Typology):
    """A typology from `clara`.

    Attributes
    ----------
    quality
        Its quality indices.
    agreement
        The `mean` and `lowest` adjusted Rand index between the typologies of two samples; NaN if
        no samples were drawn.
    """

    quality: Quality
    agreement: pd.Series

    def to_document(self) -> Document:
        """Return the table of types, the quality indices and the agreement between samples."""
        document = super().to_document()
        sections = [*document.sections, *build_quality_tables(self.quality)]
        mean, minimum = self.agreement
        if not np.isnan(mean):
            sections.append(
                "Agreement between samples (adjusted Rand index): "
                f"mean {mean:.3f}, lowest {minimum:.3f}"
            )
        return replace(document, sections=sections)


@public
def clara(
    seqs: SequenceData,
    measure: Measure,
    k: int | Iterable[int] | None = None,
    *,
    samples: int = 5,
    sample_size: int = CLARA_SAMPLE_SIZE,
    normalize: Normalization | bool | None = None,
    seed: int = 0,
    client: Any = None,
    threads: int | None = None,
) -> SampledTypology | Solutions:
    """Cluster any number of people around medoids, without a matrix. In R: `seqclararange`.

    PAM runs on several samples, drawn in proportion to the weights. The best set of medoids is
    improved by swaps with the other samples' medoids, and each person is assigned to the nearest.
    Time and memory are linear in the number of people.

    Parameters
    ----------
    seqs
        The sequences, or channels for a multichannel measure.
    measure
        The distance measure.
    k
        One number of types, or several. By default, 2 to 10.
    samples, sample_size
        The number of samples, and of draws in each. Data with at most `sample_size` distinct
        sequences are clustered by `pam` without sampling: their quality is exact, and there is no
        agreement to report.
    normalize, client
        As in `lc.distances`.
    seed
        The seed of the samples.
    threads
        The maximum number of threads.

    Returns
    -------
    SampledTypology or Solutions
        A typology for one `k`, and `Solutions` for several. Both have the `quality`, estimated with
        standard errors, and the `agreement` between samples.

    References
    ----------
    Kaufman and Rousseeuw (1990). Finding Groups in Data: An Introduction to Cluster Analysis.
    Wiley.

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_wide(lc.datasets.biofam(), "a15:a30")
    >>> len(clara(seqs, lc.measures.LCS(), 4, sample_size=300).labels)
    2000
    """
    d = distances(seqs, measure, normalize=normalize, store=False, client=client)
    validate_clusterable(d)
    cluster_counts = resolve_cluster_counts(d, k)
    seed = validate_count("seed", seed, minimum=0)
    sample_count = validate_count("samples", samples, minimum=2)
    sample_size = validate_count("sample_size", sample_size, minimum=2 * max(cluster_counts))
    _check_clara_memory(d, len(cluster_counts), sample_size)
    is_sampled = d.source.row_count > sample_size
    if is_sampled:
        sample_medoids = _find_sample_medoids(d, cluster_counts, sample_count, sample_size, seed)
        medoids, rand_indices = _select_best_medoids(d, sample_medoids, seed)
        method = f"CLARA: partitioning around medoids in {sample_count} samples of {sample_size:,}"
        typologies = _assign_to_medoids(d, medoids, method)
    else:
        typologies = run_pam_from_ward(d, cluster_counts)
        rand_indices = dict.fromkeys(cluster_counts, (np.nan, np.nan))
    assessment = quality(d, list(typologies.values()), exact=not is_sampled, seed=seed)
    agreement = pd.DataFrame(
        rand_indices.values(), pd.Index(cluster_counts, name="k"), ["mean", "lowest"]
    )
    if k is None or isinstance(k, Iterable):
        return Solutions(typologies, assessment, agreement if is_sampled else None)
    return SampledTypology(**vars(typologies[k]), quality=assessment, agreement=agreement.loc[k])


def _check_clara_memory(d: Distances, typology_count: int, sample_size: int) -> None:
    sequence_count = d.source.row_count
    if sequence_count <= sample_size:  # the matrix, and a copy for the exact Hubert indices
        pair_count = 2 * count_pairs(sequence_count)
    else:
        pair_count = count_pairs(sample_size) + count_pairs(min(sample_size, WARD_SAMPLE_SIZE))
    check_memory(
        8.0 * pair_count,
        job=t"Clustering with {Argument('sample_size', sample_size)}",
        hint=t"Lower {Argument('sample_size')}.",
    )
    check_memory(
        float(typology_count * (10 * sequence_count + 8 * len(d))),
        job=f"Keeping {typology_count} typologies of {len(d):,} people",
        hint=t"Pass fewer values of {Argument('k')}.",
    )


def _find_sample_medoids(
    d: Distances, cluster_counts: list[int], sample_count: int, sample_size: int, seed: int
) -> dict[int, IndexArray]:
    """Return, for each k, an array with the medoids of each sample in a row."""
    sampler = WeightedSampler.from_distances(d)
    max_k = max(cluster_counts)
    # These are added to a sample with too few unique sequences, which uneven weights can cause.
    weighted_indices = np.flatnonzero(d.unique_weights)
    proportions = np.round(to_proportions(d.unique_weights)[weighted_indices], 12)
    top_weight_indices = weighted_indices[np.argsort(-proportions, kind="stable")[:max_k]]

    def cluster_sample(sample_index: int) -> dict[int, IndexArray]:
        generator = np.random.default_rng([seed, 0, sample_index])
        draws = sampler.get_rows_at(generator.random(sample_size))
        if len(np.unique(d.of_row[draws])) < max_k:
            draws = np.append(
                draws, d.people.find_representative_rows(d.of_row, top_weight_indices)
            )
        sample, rows = build_sample_distances(d, draws)
        return {
            k: np.sort(d.of_row[rows[sample.ids.get_indexer(typology.medoids)]])
            for k, typology in run_pam_from_ward(sample, cluster_counts).items()
        }

    results = run_blocks(
        cluster_sample, range(sample_count), description="Clustering samples", serial=True
    )
    return {k: np.array([medoids[k] for medoids in results]) for k in cluster_counts}


def _draw_evaluation_sample(d: Distances, seed: int) -> tuple[IndexArray, FloatArray]:
    """Return all unique sequences, or a stratified sample if there are many, and their weights."""
    if d.source.row_count <= _EVALUATION_SAMPLE_SIZE:
        return np.arange(d.source.row_count), d.unique_weights
    uniform_draws = np.random.default_rng([seed, 1]).random(_EVALUATION_SAMPLE_SIZE)
    quantiles = (np.arange(_EVALUATION_SAMPLE_SIZE) + uniform_draws) / _EVALUATION_SAMPLE_SIZE
    draws = d.of_row[WeightedSampler.from_distances(d).get_rows_at(quantiles)]
    unique_indices, draw_counts = np.unique(draws, return_counts=True)
    return unique_indices, draw_counts.astype(float)


def _select_best_medoids(
    d: Distances, sample_medoids: dict[int, IndexArray], seed: int
) -> tuple[dict[int, IndexArray], dict[int, tuple[float, float]]]:
    """Return, for each k, the final medoids and the mean and minimum agreement between samples."""
    evaluation_sample, weights = _draw_evaluation_sample(d, seed)
    design = SampleDesign(weights, "sampling")
    all_candidates = np.unique(np.concatenate([rows.ravel() for rows in sample_medoids.values()]))
    all_distances = _get_lazy_matrix(d).get_rows(all_candidates, evaluation_sample)
    best_medoids = {}
    agreement = {}
    for k, medoids in sample_medoids.items():
        candidates, medoid_sets = np.unique(medoids, return_inverse=True)
        table = all_distances[np.searchsorted(all_candidates, candidates)]
        losses = np.array([table[rows].min(axis=0) @ weights for rows in medoid_sets])
        best_set = medoid_sets[find_first_maximum(-losses)]
        best_medoids[k] = candidates[_swap_candidates(table, weights, best_set)]
        partitions = [find_first_maximum(-table[rows], axis=0) for rows in medoid_sets]
        indices = [compute_adjusted_rand(design, *pair) for pair in combinations(partitions, 2)]
        agreement[k] = float(np.mean(indices)), min(indices)
    return best_medoids, agreement


def _swap_candidates(table: FloatArray, weights: FloatArray, medoids: IndexArray) -> IndexArray:
    """Swap `medoids` for other rows of the distance `table` while that lowers the loss."""
    medoids = medoids.copy()
    has_improved = True
    while has_improved:
        has_improved = False
        for index in range(len(medoids)):
            fallback_distances = table[np.delete(medoids, index)].min(axis=0, initial=np.inf)
            losses = np.einsum("cj,j->c", np.minimum(table, fallback_distances), weights)
            best_candidate = find_first_maximum(-losses)
            if losses[best_candidate] < losses[medoids[index]] * (1 - TIE_TOLERANCE):
                medoids[index] = best_candidate
                has_improved = True
    return np.sort(medoids)


def _assign_to_medoids(
    d: Distances, medoids_by_k: dict[int, IndexArray], method: str
) -> dict[int, Typology]:
    """Return the typology for each k. The distances to a medoid of several k are computed once."""
    matrix = _get_lazy_matrix(d)
    all_medoids = np.unique(np.concatenate(list(medoids_by_k.values())))
    medoid_sets = [np.searchsorted(all_medoids, medoids) for medoids in medoids_by_k.values()]
    shape = len(medoids_by_k), matrix.row_count
    groups = np.empty(shape, np.min_scalar_type(max(medoids_by_k)))
    medoid_distances = np.empty(shape)
    blocks = matrix.map_column_blocks(
        all_medoids, np.arange(matrix.row_count), partial(_find_nearest_medoids, medoid_sets)
    )
    for columns, result in blocks:
        groups[:, columns], medoid_distances[:, columns] = result
    typologies = {}
    for row, (k, medoids) in enumerate(medoids_by_k.items()):
        groups[row, medoids] = np.arange(k)  # even if a medoid is at distance 0 from another
        typologies[k] = build_typology(
            d, groups[row].astype(np.intp), medoids, method, medoid_distances=medoid_distances[row]
        )
    return typologies


def _find_nearest_medoids(
    medoid_sets: list[IndexArray], table: FloatArray
) -> tuple[IndexArray, FloatArray]:
    """Return, for each set of rows of `table`, each column's nearest row and its distance."""
    groups = [find_first_maximum(-table[rows], axis=0) for rows in medoid_sets]
    return np.array(groups), np.array([table[rows].min(axis=0) for rows in medoid_sets])


def _get_lazy_matrix(d: Distances) -> LazyMatrix:
    assert isinstance(d.store, LazyMatrix)
    return d.store
