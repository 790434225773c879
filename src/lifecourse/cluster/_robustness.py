"""The sensitivity of a typology to sampling, ties and costs, and its test against a null model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from lifecourse import costs
from lifecourse._core.document import Document, Section, Table
from lifecourse._core.errors import InputError, collect_warnings
from lifecourse._core.formatting import format_count
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum, sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse.cluster._memory import check_matrix_memory, estimate_workspace_bytes
from lifecourse.cluster._null_models import NullModel, simulate_null_sequences
from lifecourse.cluster._pam import WARD_SAMPLE_SIZE, count_ward_sample
from lifecourse.cluster._quality.assessment import quality
from lifecourse.cluster._quality.rand_index import compute_adjusted_rand
from lifecourse.cluster._solutions import (
    CLUSTERING_METHODS,
    ClusteringMethod,
    build_typologies,
    count_typology_vectors,
)
from lifecourse.cluster._typology import (
    Typology,
    count_weighted_sequences,
    validate_cluster_count,
    validate_clusterable,
)
from lifecourse.data.sequences import Sequences
from lifecourse.measures import LCS, OM, Measure
from lifecourse.pairwise.compute import distances
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.storage.condensed import count_pairs

_BOOTSTRAP_STREAM, _TIE_ORDER_STREAM, _NULL_STREAM = range(3)  # independent random streams
_MIN_RECOVERED_JACCARD = 0.75
_MAX_DISSOLVED_JACCARD = 0.5
_NULL_SIZE_MARGIN = 1.02  # for the variation in the number of unique sequences between samples


@dataclass(frozen=True, eq=False, repr=False)
class Robustness(Result):
    """The stability of a typology, and its comparison with random sequences.

    Attributes
    ----------
    table
        For the bootstrap, the tie orders and each other measure: the number of `runs`, and the
        `mean` and `lowest` adjusted Rand index with the typology.
    types
        Each type's mean `jaccard` index with its closest match in the bootstrap, and the proportion
        of samples in which it is `recovered` (0.75 or more) or `dissolved` (0.5 or less).
    stability
        By id, the proportion of bootstrap samples in which a person is in the match of their type.
    silhouette, null_silhouettes, p_value
        The typology's mean silhouette width, that of each set of random sequences, and the
        proportion of those sets, the data included, with at least the typology's width.
    """

    typology: Typology
    table: pd.DataFrame
    types: pd.DataFrame
    stability: pd.Series
    silhouette: float
    null_silhouettes: FloatArray
    p_value: float

    def to_document(self) -> Document:
        """Return the agreement of the runs, the stability of the types and the test."""
        sections: list[Section] = [
            Table("table", self.table, float_format=".3f"),
            Table("types", self.types, float_format=".3f", missing_text="NaN"),
        ]
        if len(widths := self.null_silhouettes):
            sections.append(
                f"Silhouette {self.silhouette:.3f}; in {format_count(len(widths), 'set')} of "
                f"random sequences {widths.min():.3f} to {widths.max():.3f} "
                f"(p = {self.p_value:.3f})"
            )
        types = format_count(len(self.typology), "type")
        return Document(f"Robustness of {types}: adjusted Rand index", sections)


@public
def robustness(
    d: Distances,
    k: int,
    *,
    method: ClusteringMethod = "pam",
    samples: int = 50,
    tie_orders: int = 10,
    measures: Mapping[str, Measure] | None = None,
    null: NullModel = "spells",
    null_samples: int = 19,
    chosen_from: Iterable[int] = (),
    seed: int = 0,
    threads: int | None = None,
) -> Robustness:
    """Repeat a clustering with other samples, tie orders and costs, and on random sequences.

    In R: `clusterboot` for the bootstrap, and `seqnullcqi` for the random sequences.

    Parameters
    ----------
    d
        The distances between all pairs.
    k, method
        The typology to examine, as in `solutions`.
    samples
        The number of bootstrap samples. People who are not drawn are assigned to the type of their
        nearest medoid or neighbour, and all people are compared.
    tie_orders
        The number of random orders in which the hierarchy breaks its ties.
    measures
        Other measures by name. By default: constant costs (LCS), and optimal matching with
        transition-rate costs without stays, and with costs from the states' futures.
    null, null_samples
        The null model and the number of its samples: observed "spells" concatenated at random, or
        the stricter "markov", which keeps the transition rates at each position. These and the
        default `measures` need distances that were computed from `Sequences`, and are skipped
        otherwise.
    chosen_from
        If `k` was the best of several values, those values. Each set of random sequences is then
        also scored by its best.
    seed
        The seed of the samples, tie orders and random sequences.
    threads
        The maximum number of threads.

    Returns
    -------
    Robustness
        The agreement with each variant, the stability of types and people, and the p-value.

    References
    ----------
    Hennig (2007), for the Jaccard stability of types.

    Studer (2021), for the null models.
    """
    validate_clusterable(d)
    validate_choice("method", method, CLUSTERING_METHODS)
    validate_choice("null", null, get_args(NullModel.__value__))
    k = validate_cluster_count(k, count_weighted_sequences(d), minimum=2)
    seed = validate_count("seed", seed, minimum=0)
    sample_count = validate_count("samples", samples, minimum=0)
    tie_order_count = validate_count("tie_orders", tie_orders, minimum=0)
    null_sample_count = validate_count("null_samples", null_samples, minimum=0)
    other_counts = [validate_count("chosen_from", n, minimum=2) for n in to_list(chosen_from)]
    null_cluster_counts = sorted({k, *other_counts})
    measures = _resolve_measures(d, measures)
    simulate = None
    if null_sample_count and isinstance(d.sequences, Sequences):
        simulate = partial(simulate_null_sequences, d.sequences, null)

    second_row_count = d.source.row_count if measures else 0
    if simulate:
        # Random sequences can have many more unique rows than the data, so count those of one set.
        null_row_count = len(simulate(_create_generator(seed, _NULL_STREAM, 0)).distinct)
        null_row_count = min(len(d), round(_NULL_SIZE_MARGIN * null_row_count))
        second_row_count = max(second_row_count, null_row_count)
    run_count = sample_count + tie_order_count + len(measures)
    _check_robustness_memory(d, null_cluster_counts, method, second_row_count, run_count)

    d = replace(d, store=d.pairs)  # clustering needs the matrix, and the silhouette then uses it
    typology = build_typologies(d, [k], method)[k]
    codes = _get_type_codes(typology)
    partitions = {
        "bootstrap": _run_replicates(
            lambda generator: _recluster(_resample(d, generator), k, method),
            sample_count,
            seed,
            _BOOTSTRAP_STREAM,
        ),
        "tie order": _run_replicates(
            partial(_recluster, d, k, method), tie_order_count, seed, _TIE_ORDER_STREAM
        ),
    }
    types, stability = _compute_jaccard_stability(d, codes, partitions["bootstrap"], k)
    for name, measure in measures.items():
        partitions[name] = [_recluster(_compute_distances(d.sequences, measure), k, method)]

    silhouette = _compute_max_silhouette(d, [typology])
    null_silhouettes = np.empty(0)
    p_value = np.nan
    if simulate:

        def score_null_sample(generator: np.random.Generator) -> float:
            return _score_null_sequences(d, simulate(generator), null_cluster_counts, method)

        null_silhouettes = np.array(
            _run_replicates(score_null_sample, null_sample_count, seed, _NULL_STREAM)
        )
        extreme_count = int((null_silhouettes >= silhouette - TIE_TOLERANCE).sum())
        p_value = (1 + extreme_count) / (1 + null_sample_count)
    return Robustness(
        typology=typology,
        table=_build_agreement_table(d, codes, partitions),
        types=types.set_axis(typology.table.index),
        stability=pd.Series(stability, d.ids, name="stability"),
        silhouette=silhouette,
        null_silhouettes=null_silhouettes,
        p_value=p_value,
    )


def _resolve_measures(
    d: Distances, measures: Mapping[str, Measure] | None
) -> Mapping[str, Measure]:
    """Return `measures`, or the default measures for the sequences of `d`."""
    seqs = d.sequences
    if measures is None:
        if not isinstance(seqs, Sequences):
            return {}
        return {
            "constant costs": LCS(),
            "rates without stays": OM(costs.transition_rates(seqs, stays=False)),
            "costs from futures": OM(costs.future(seqs)),
        }
    if measures and seqs is None:
        raise InputError(
            t"{Argument('measures')} needs distances that were computed from sequences.",
            hint=t"Omit {Argument('measures')} for a supplied matrix.",
        )
    for measure in measures.values():
        _compute_distances(seqs, measure)  # validates the measure, and computes nothing yet
    return measures


def _check_robustness_memory(
    d: Distances,
    cluster_counts: list[int],
    method: ClusteringMethod,
    second_row_count: int,
    run_count: int,
) -> None:
    """Check the matrix of `d`, a second of `second_row_count` rows, and the working copy."""
    if method == "pam":
        sample_size = count_ward_sample(d, max(cluster_counts))
        copy_row_count = max(sample_size, min(second_row_count, WARD_SAMPLE_SIZE))
    else:
        copy_row_count = max(count_weighted_sequences(d), second_row_count)
    row_count_ratio = max(1, second_row_count / d.source.row_count)
    workspace_bytes = estimate_workspace_bytes(
        d,
        sequence_vectors=row_count_ratio * count_typology_vectors(d, cluster_counts, method),
        person_vectors=run_count + 3 * len(cluster_counts),
    )
    hint = t"Examine a random sample, as in lc.distances(seqs.sample(5000), measure)."
    if second_row_count:
        hint = (
            t"{hint} Or pass {Argument('measures', {})} and {Argument('null_samples', 0)}, which "
            t"saves a second matrix of {second_row_count:,} sequences."
        )
    check_matrix_memory(
        d,
        copy_row_count=copy_row_count,
        job="Checking the robustness",
        hint=hint,
        workspace_bytes=8.0 * count_pairs(second_row_count) + workspace_bytes,
    )


def _create_generator(seed: int, stream: int, replicate: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, replicate])


def _run_replicates[Output](
    function: Callable[[np.random.Generator], Output], count: int, seed: int, stream: int
) -> list[Output]:
    """Call `function` with `count` independent generators."""
    # One at a time, since each replicate holds a copy of the matrix and uses every core itself.
    return run_blocks(
        lambda replicate: function(_create_generator(seed, stream, replicate)),
        range(count),
        description="Checking robustness",
        serial=True,
    )


def _compute_distances(seqs: Any, measure: Measure, normalize: Any = None) -> Distances:
    """Return lazy distances, without the warnings that the user's own call has already given."""
    with collect_warnings():
        return distances(seqs, measure, normalize=normalize, store=False)


def _resample(d: Distances, generator: np.random.Generator) -> Distances:
    """Return `d` with the weights of a bootstrap sample."""
    content_order = np.lexsort((d.people.weights, d.of_row))
    design = d.people.design.resample(content_order, generator)
    return replace(d, people=replace(d.people, design=design))


def _get_type_codes(typology: Typology) -> IndexArray:
    return np.asarray(typology.labels.to_numpy() - 1)


def _recluster(
    d: Distances, k: int, method: ClusteringMethod, tie_generator: np.random.Generator | None = None
) -> IndexArray:
    """Return each row's type among `k`, or fewer if `d` has fewer sequences with a weight."""
    k = min(k, count_weighted_sequences(d))
    return _get_type_codes(build_typologies(d, [k], method, tie_generator)[k])


def _compute_max_silhouette(d: Distances, typologies: list[Typology]) -> float:
    return float(quality(d, typologies, indices=["silhouette"]).table.max().item())


def _score_null_sequences(
    d: Distances, seqs: Sequences, cluster_counts: list[int], method: ClusteringMethod
) -> float:
    """Return the best mean silhouette width of `seqs`, clustered with the measure of `d`."""
    assert d.measure is not None
    null_distances = _compute_distances(seqs, d.measure, d.normalize)
    max_k = count_weighted_sequences(null_distances)
    cluster_counts = [k for k in cluster_counts if k <= max_k]
    if not cluster_counts:
        return 0.0
    null_distances = replace(null_distances, store=null_distances.pairs)
    typologies = build_typologies(null_distances, cluster_counts, method)
    return _compute_max_silhouette(null_distances, list(typologies.values()))


def _build_agreement_table(
    d: Distances, codes: IndexArray, partitions: dict[str, list[IndexArray]]
) -> pd.DataFrame:
    """Return the count, mean and minimum of the adjusted Rand indices of `codes` with each list."""
    rows = {}
    for name, runs in partitions.items():
        if indices := [compute_adjusted_rand(d.people.design, codes, run) for run in runs]:
            rows[name] = len(indices), np.mean(indices), min(indices)
    return pd.DataFrame(list(rows.values()), list(rows), ["runs", "mean", "lowest"])


def _compute_jaccard_stability(
    d: Distances, codes: IndexArray, runs: list[IndexArray], k: int
) -> tuple[pd.DataFrame, FloatArray]:
    """Return Hennig's stability of each type, and each row's proportion of runs in its match."""
    max_jaccard = np.empty((len(runs), k))
    match_counts = np.zeros(len(codes))
    for run_index, run_codes in enumerate(runs):
        intersections = sum_by_code(codes * k + run_codes, d.people.weights, k * k).reshape(k, k)
        unions = (
            intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=0) - intersections
        )
        jaccard = intersections / unions
        max_jaccard[run_index] = jaccard.max(axis=1)
        match_counts += find_first_maximum(jaccard)[codes] == run_codes
    run_count = len(runs) or np.nan
    sums = {
        "jaccard": max_jaccard.sum(axis=0),
        "recovered": (max_jaccard >= _MIN_RECOVERED_JACCARD - TIE_TOLERANCE).sum(axis=0),
        "dissolved": (max_jaccard <= _MAX_DISSOLVED_JACCARD + TIE_TOLERANCE).sum(axis=0),
    }
    return pd.DataFrame(sums) / run_count, match_counts / run_count
