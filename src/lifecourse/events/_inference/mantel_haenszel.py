"""The Mantel-Haenszel test of whether a rule holds within groups, or only between them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from lifecourse._core.document import Exclusion
from lifecourse._core.errors import warn
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_number, validate_type
from lifecourse._sample.people import PerPerson
from lifecourse.events._inference.rule_measures import Rules
from lifecourse.events._mining.counters import AnyCounter
from lifecourse.events._sequences import Events

_CELLS_PER_BLOCK = 10_000_000
_BYTES_PER_PERSON_CELL = 16
_BYTES_PER_GROUP_CELL = 64


@public
def within_groups(
    rules: Rules, by: PerPerson, *, alpha: float = 0.05, threads: int | None = None
) -> pd.DataFrame:
    """Test each rule in the pooled data, and within groups such as cohorts or households.

    The 2 by 2 table compares the people who have the premise, by whether the conclusion follows,
    with the people who do not have it, by whether they have the conclusion at all. Under sampling
    weights, each group counts as its effective sample size. The test is uninformative about a
    conclusion that cannot occur without its premise, such as a divorce without a marriage.
    In R: `mantelhaen.test(correct=FALSE)`.

    Parameters
    ----------
    rules
        The result of `rules` or `rules_between`.
    by
        The groups: a covariate's name, a Series by id, or a typology. People whose group is
        missing are left out of both tests, with a warning.
    alpha
        The significance level for `holds`.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    DataFrame
        Each rule's `premise`, `conclusion`, `confidence` and `lift`; the pooled `odds_ratio` and
        `p_value`; and the Mantel-Haenszel `odds_ratio_within` and `p_value_within`. `holds` is
        "within" if the odds ratio within groups is significantly above 1, "between only" if only
        the pooled one is, and otherwise "no".

    References
    ----------
    Mantel and Haenszel (1959). Statistical aspects of the analysis of data from retrospective
    studies of disease. Journal of the National Cancer Institute.
    """
    validate_type("rules", rules, Rules, "lc.events.rules or rules_between")
    alpha = validate_number("alpha", alpha, positive=True, maximum=1)
    events = rules._premises.events
    groups = events.people.group_by(by)
    blocks = split_range(len(rules), _CELLS_PER_BLOCK / len(events))
    bytes_per_rule = _BYTES_PER_PERSON_CELL * len(events)
    bytes_per_rule += _BYTES_PER_GROUP_CELL * len(groups.labels)
    check_memory(
        bytes_per_rule * (blocks[0].stop if blocks else 0),
        job=f"Testing {len(rules):,} rules in {len(groups.labels):,} groups",
        hint="Select fewer rules, as in rules[:10].",
    )
    if groups.missing_count:
        warn(str(Exclusion(groups.missing_count, f"where {groups.name} is missing")))
    pooled_matrix = _build_weight_matrix(events, np.minimum(groups.codes, 0))
    stratified_matrix = _build_weight_matrix(events, groups.codes)

    pooled_tests = np.empty((2, len(rules)))
    stratified_tests = np.empty((2, len(rules)))
    with show_progress("Testing rules", len(blocks)) as task:
        for block in blocks:
            cell_masks = _classify_people(rules[block])
            for tests, matrix in (
                (pooled_tests, pooled_matrix),
                (stratified_tests, stratified_matrix),
            ):
                tests[:, block] = _compute_mantel_haenszel(*(matrix @ mask for mask in cell_masks))
            task.done += 1

    odds_ratios, p_values = pooled_tests
    within_odds_ratios, within_p_values = stratified_tests
    holds_pooled = (odds_ratios > 1) & (p_values <= alpha)
    holds_within = (within_odds_ratios > 1) & (within_p_values <= alpha)
    return rules.table[["premise", "conclusion", "confidence", "lift"]].assign(
        odds_ratio=odds_ratios,
        p_value=p_values,
        odds_ratio_within=within_odds_ratios,
        p_value_within=within_p_values,
        holds=np.select([holds_within, holds_pooled], ["within", "between only"], "no"),
    )


def _classify_people(rules: Rules) -> tuple[BoolArray, BoolArray, BoolArray, BoolArray]:
    """Return a mask by person and rule for each cell of the 2 by 2 table, row by row."""
    has_premise = _tabulate_presence(rules._premises)
    has_conclusion = _tabulate_presence(rules._conclusions)
    if rules._joint_patterns is None:
        has_both = has_premise & has_conclusion
    else:
        has_both = _tabulate_presence(rules._joint_patterns)
    return (
        has_both,
        has_premise & ~has_both,
        ~has_premise & has_conclusion,
        ~has_premise & ~has_conclusion,
    )


def _tabulate_presence(counter: AnyCounter) -> BoolArray:
    return replace(counter, counting="people").tabulate_by_person("presence")


def _build_weight_matrix(events: Events, codes: IndexArray) -> sparse.csr_array:
    """Return the matrix that sums people by group, scaled to each group's effective sample size.

    A group's entries are in content order, so that row order cannot change the sums.
    """
    group_count = int(codes.max()) + 1
    shifted_codes = codes + 1  # the code 0 is now a missing group
    group_weights = sum_by_code(shifted_codes, events.weights, group_count + 1)
    effective_sizes = events.people.design.compute_effective_sizes(shifted_codes, group_count + 1)
    scale_factors = effective_sizes / np.where(group_weights > 0, group_weights, 1)
    rows = np.lexsort((events.weights, events._distinct_by_time.inverse_indices, codes))
    rows = rows[codes[rows] >= 0]
    offsets = build_offsets(np.bincount(codes[rows], minlength=group_count))
    weights = events.weights[rows] * scale_factors[shifted_codes[rows]]
    return sparse.csr_array((weights, rows, offsets), (group_count, len(events)))


def _compute_mantel_haenszel(
    a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each column's common odds ratio and p-value. Rows are strata [[a, b], [c, d]]."""
    n = a + b + c + d
    n = np.where(n > 1 + 1e-9, n, np.inf)  # a stratum of 1 person contributes nothing
    concordant = (a * d / n).sum(axis=0)
    discordant = (b * c / n).sum(axis=0)
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = special.chdtrc(1, (concordant - discordant) ** 2 / variance)
        return concordant / discordant, p_values
