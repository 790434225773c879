"""The one-way pseudo-ANOVA in a sliding window, which shows at what times groups differ."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Exclusion, Table
from lifecourse._core.errors import InputError, collect_warnings, warn
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.discrepancy._anova import Anova, anova
from lifecourse.discrepancy._test_statistics import STATISTIC_NAMES
from lifecourse.measures._base import Measure
from lifecourse.measures._lcs_lcp import LCS
from lifecourse.pairwise.compute import distances
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.normalization import Normalization
from lifecourse.pairwise.storage.condensed import count_pairs


@dataclass(frozen=True, eq=False, repr=False)
class OverTime(Result):
    """A pseudo-ANOVA in each window, labelled by the window's first time.

    Attributes
    ----------
    by
        The name of the grouping variable.
    table
        The number of `people` compared, `f`, `r2`, `bartlett`, `levene`, the total `variance`, and
        with permutations, `p_value`.
    variances
        The pseudo-variance of each group.
    left_out
        The number of rows that were excluded because their group is missing.
    """

    by: Hashable
    table: pd.DataFrame
    variances: pd.DataFrame
    left_out: int

    def to_document(self) -> Document:
        """Return the statistics by window."""
        return Document(
            f"Differences by {self.by} in {format_count(len(self.table), 'window')}",
            [Table("table", self.table, missing_text="NaN")],
            exclusions=[Exclusion(self.left_out, "with a missing group")],
        )


@public
def over_time(
    seqs: Sequences,
    by: PerPerson,
    *,
    width: int = 2,
    measure: Measure | None = None,
    normalize: Normalization | Literal["usual"] | None = "usual",
    squared: bool = False,
    permutations: int = 0,
    seed: int = 0,
    strata: PerPerson = None,
    cluster: PerPerson = None,
    threads: int | None = None,
) -> OverTime:
    """Run `anova` in a window that slides over time. In R: `seqdiff`.

    People whose sequence ends before a window are excluded from it, and a window with only one
    group gives NaN. The p-values are not adjusted for multiple testing.

    Parameters
    ----------
    seqs
        The state sequences.
    by
        A covariate, a Series by id, or a typology. Rows where it is missing are excluded and
        counted.
    width
        The number of positions in a window.
    measure
        The distance measure; by default, LCS.
    normalize
        As in `lc.distances`. "usual" normalises the default measure, and no other.
    squared
        Whether to square the distances first, as Euclidean distances should be.
    permutations
        The number of permutations in each window. With 0 there are no p-values.
    seed
        The seed of the permutations.
    strata
        Permute only within these groups.
    cluster
        Permute these groups, such as households, as units. `by` must be constant within each.
    threads
        The maximum number of threads.

    Returns
    -------
    OverTime
        The statistics and the variances of the groups, with a row for each window.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    Sociological Methods & Research.
    """
    validate_sequences(seqs)
    if validate_count("width", width) > len(seqs.times):
        raise InputError(
            t"{Argument('width', width)} is more than the {len(seqs.times)} positions.",
            hint=t"Lower {Argument('width')}.",
        )
    if isinstance(normalize, str) and normalize == "usual":
        normalize = "auto" if measure is None else None
    if measure is None:
        measure = LCS()
    people = seqs.people
    groups = people.group_by(by)
    if len(groups.labels) < 2:
        raise InputError(
            t"{Argument('by', groups.name)} has the same value in every row.",
            hint="It needs two or more groups.",
        )
    if strata is not None:
        strata = people.align(strata, "strata")
    if cluster is not None:
        cluster = people.align(cluster, "cluster")
    seqs = replace(seqs, people=people.drop_covariates())
    observation_counts = people.design.get_observation_counts()

    times = seqs.times[: len(seqs.times) - width + 1]
    records: list[dict[str, float]] = [{} for _ in times]
    group_variances: list[dict[int, float]] = [{} for _ in times]
    with show_progress("Comparing windows", len(times)) as task:
        for start in _order_windows(seqs, width):
            row_mask = (seqs.row_lengths > start) & (groups.codes >= 0)
            group_count = len(np.unique(groups.codes[row_mask & (observation_counts > 0)]))
            records[start]["people"] = people.design.count_people(row_mask)
            if 1 < group_count < observation_counts[row_mask].sum():
                result = anova(
                    _compute_distances(_slice_window(seqs, start, width), measure, normalize),
                    np.where(row_mask, groups.codes, np.nan),
                    permutations=permutations,
                    seed=seed,
                    squared=squared,
                    strata=strata,
                    cluster=cluster,
                )
                records[start] |= _extract_statistics(result)
                group_variances[start] = result.groups["variance"].to_dict()
            task.done += 1

    columns = ["people", *STATISTIC_NAMES, "variance"]
    if permutations:
        columns.append("p_value")
    variances = pd.DataFrame(group_variances, times, range(len(groups.labels)), float)
    return OverTime(
        by=groups.name,
        table=pd.DataFrame(records).reindex(columns=columns).set_axis(times),
        variances=variances.set_axis(pd.Index(groups.labels, name=groups.name), axis=1),
        left_out=groups.missing_count,
    )


def _slice_window(seqs: Sequences, start: int, width: int) -> Sequences:
    positions = slice(start, start + width)
    return replace(seqs, codes=seqs.codes[:, positions], times=seqs.times[positions])


def _order_windows(seqs: Sequences, width: int) -> Sequence[int]:
    """Return the start of each window. If memory may be short, the largest matrix is first.

    Each window checks its own memory requirement, so that one raises before the others are run.
    """
    starts = range(len(seqs.times) - width + 1)
    code_count = len(seqs.states) + 2  # with the missing and ended codes
    max_unique_count = min(len(seqs), code_count ** min(width, 64))
    if fits_in_memory(8.0 * count_pairs(max_unique_count)):
        return starts
    return sorted(starts, key=lambda start: -len(_slice_window(seqs, start, width).distinct.codes))


def _compute_distances(
    window: Sequences, measure: Measure, normalize: Normalization | None
) -> Distances:
    """Call `distances` without its warning about empty sequences, since a gap can fill a window."""
    with collect_warnings() as messages:
        d = distances(window, measure, normalize=normalize)
    for message in messages:
        if "no observed state" not in message:
            warn(message)
    return d


def _extract_statistics(result: Anova) -> dict[str, float]:
    total = result.table.loc["total"]
    total_variance = total["sum_of_squares"] / (total["df"] + 1)
    return {**result.tests["statistic"], "variance": total_variance, "p_value": result.p_value}
