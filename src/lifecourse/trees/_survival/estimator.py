"""The regression tree of the time to an event."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse._parsing.categories import normalize_categories
from lifecourse._parsing.frames import Table
from lifecourse._sample.from_table import normalize_ids
from lifecourse._stats.formula import Terms
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.from_table import to_histories
from lifecourse.survival._data.histories import Histories, validate_has_events
from lifecourse.survival._log_rank import LOG_RANK_METHODS, LogRankMethod
from lifecourse.survival._risk_sets import RiskSets
from lifecourse.trees._builder import TreeNodes, get_leaf_numbers, grow_tree, validate_max_depth
from lifecourse.trees._predictors import Predictor, encode_predictors
from lifecourse.trees._presort import PresortedRows
from lifecourse.trees._pruning import PruningPath
from lifecourse.trees._survival.cross_validation import SubtreeCrossValidator, select_penalty
from lifecourse.trees._survival.deviance_criterion import (
    HazardCriterion,
    SplitFinder,
    find_deviance_splits,
)
from lifecourse.trees._survival.exposure import (
    BASELINE_METHODS,
    BaselineMethod,
    ExposureSample,
    compute_content_order,
)
from lifecourse.trees._survival.frailty import FrailtySplitFinder
from lifecourse.trees._survival.log_rank_criterion import LogRankSplitFinder, compute_rank_scores
from lifecourse.trees._survival.result import SurvivalTree

_DEFAULT_FOLD_COUNT = 10
_GROUPED_DATA_ALPHA = 0.05
# In small samples the variance of cross-validation is high. With fewer clusters than this it
# retains false splits, and it must not prune a split with a p-value this low.
_MIN_CROSS_VALIDATION_CLUSTERS = 30
_PROTECTED_P_VALUE = 0.01


@public
def survival(
    table: Table | Histories,
    predictors: Terms,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    frailty: PerRow = None,
    criterion: Literal["relative_risk"] | LogRankMethod = "relative_risk",
    baseline: BaselineMethod = "nelson_aalen",
    min_people: int = 20,
    max_depth: int = 6,
    alpha: float | None = None,
    folds: int | None = None,
    standard_errors: float = 1.0,
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
    seed: int = 0,
    threads: int | None = None,
) -> SurvivalTree:
    """Partition people recursively by the predictor that best separates their hazards.

    Each row is assigned separately, so people may enter late, and change leaf when a predictor
    changes. Missing values form a level that may join either side. In R:
    `rpart(Surv(time, event) ~ ...)`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `survival.read_histories`. Cross-validation holds out entire people, or else clusters.
    predictors
        Columns, as "sex + age" or a list. Numbers and ordered categories are cut in order.
    frailty
        Groups, such as families or firms, whose members share an unobserved gamma factor in their
        hazard. Differences between groups are then not mistaken for effects of predictors.
    criterion
        "relative_risk" maximises the reduction of the deviance, 2 Σ D ln(D / E) over the two sides'
        observed and expected events (LeBlanc and Crowley 1992). "log_rank", "tarone_ware", "gehan"
        and "peto" maximise the statistic of that test (Segal 1988).
    baseline
        The hazard that gives the expected events: "nelson_aalen"; "piecewise", which is constant
        between event times, as in rpart; or "constant", which lets `start` be a predictor.
    min_people
        The minimum number of people in a leaf. A person who changes leaf counts in proportion to
        the time in each.
    max_depth
        The maximum number of splits above a leaf.
    alpha
        Make only splits whose p-value, adjusted for the search, is at most this. By default there
        is no test, except with `frailty` or with fewer than 30 clusters, where it is 0.05.
    folds, standard_errors, seed
        Cross-validation prunes to the smallest subtree within `standard_errors` of the best, but
        retains the splits that `alpha=0.01` would make. By default it has 10 folds, or none if
        there is an `alpha`; 0 disables it.
    threads
        The maximum number of threads. It does not affect the result.

    Returns
    -------
    SurvivalTree
        The pruned tree, with each leaf's relative risk and Kaplan-Meier curve.

    References
    ----------
    LeBlanc and Crowley (1992), for the relative-risk tree.

    Segal (1988), for the log-rank criteria.

    Miller and Siegmund (1982), for the p-value of a maximally selected statistic.

    Examples
    --------
    >>> rows = {"t": [1, 2, 4, 5, 3, 6, 7, 9], "left": [1, 1, 1, 0, 1, 0, 1, 0]}
    >>> rows["x"] = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> tree = survival(rows, "x", stop="t", event="left", min_people=2, folds=0)
    >>> round(tree.gain, 4), tree.table["relative_risk"].round(2).tolist()
    (1.4949, [1.0, 1.81, 0.6])
    """
    validate_choice("criterion", criterion, ("relative_risk", *LOG_RANK_METHODS))
    validate_choice("baseline", baseline, BASELINE_METHODS)
    if frailty is not None and criterion != "relative_risk":
        raise InputError(
            t"{Argument('frailty')} needs a likelihood, which {Argument('criterion', criterion)} "
            t"lacks.",
            hint=t"Use {Argument('criterion', 'relative_risk')}, or pass the groups as "
            t"{Argument('cluster')}.",
        )
    if folds is not None and validate_count("folds", folds, minimum=0) == 1:
        raise InputError(
            t"{Argument('folds', 1)} leaves no training data.",
            hint="Give 2 or more, or 0 for no cross-validation.",
        )
    alpha = None if alpha is None else validate_number("alpha", alpha, positive=True, maximum=1)
    standard_errors = validate_number("standard_errors", standard_errors)
    seed = validate_count("seed", seed, minimum=0)
    min_people = validate_count("min_people", min_people)
    max_depth = validate_max_depth(max_depth)
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    sample, encoded_predictors, group_names = _prepare_sample(data, predictors, frailty, baseline)
    if alpha is None and (frailty is not None or (folds is None and _has_few_clusters(sample))):
        alpha = _GROUPED_DATA_ALPHA
    if folds is None:
        folds = _DEFAULT_FOLD_COUNT if alpha is None else 0

    presorted = PresortedRows.from_predictors(encoded_predictors)
    builder = _SurvivalTreeBuilder(presorted, criterion, min_people, max_depth, alpha)
    # An alpha of 1 rejects no split, but computes the p-values, which the folds do not need.
    path = replace(builder, alpha=alpha or 1.0).grow_path(sample)
    penalty = 0.0
    validation = None
    if folds and path.critical_penalties:
        validation = builder.build_cross_validator(sample).evaluate_path(path, folds, seed)
        penalty = select_penalty(validation, standard_errors)
    nodes = path.get_subtree(penalty, protected_p_value=_PROTECTED_P_VALUE)
    return SurvivalTree(nodes, path, sample.data.notes, criterion, validation, sample, group_names)


def _has_few_clusters(sample: ExposureSample) -> bool:
    codes = sample.data.design.cluster_codes
    return codes is not None and len(pd.unique(codes)) < _MIN_CROSS_VALIDATION_CLUSTERS


def _prepare_sample(
    data: Histories, predictors: Terms, frailty: PerRow, baseline: BaselineMethod
) -> tuple[ExposureSample, list[Predictor], pd.Index | None]:
    """Return the rows and the predictors in content order, and the names of the frailty groups."""
    frailty_codes = group_names = None
    if frailty is not None:
        data, frailty_codes, group_names = _encode_frailty_groups(data, frailty)
    validate_has_events(data)
    encoded_predictors, notes = encode_predictors(data.table, predictors, data.source_people)
    for role in ("stop", "event"):
        if any(predictor.name == data.roles[role] for predictor in encoded_predictors):
            raise InputError(
                t"{format_value(data.roles[role])} is the outcome ({Argument(role)}), so it cannot "
                t"be a predictor."
            )
    order = compute_content_order(data, encoded_predictors, frailty_codes)
    role_columns = list(dict.fromkeys(data.roles.values()))
    data = replace(data, table=data.table[role_columns], notes=(*data.notes, *notes)).take(order)
    if frailty_codes is not None:
        frailty_codes = frailty_codes[order]
    sample = ExposureSample.from_histories(data, baseline, frailty_codes)
    return sample, [predictor.take(order) for predictor in encoded_predictors], group_names


def _encode_frailty_groups(
    data: Histories, frailty: PerRow
) -> tuple[Histories, IndexArray, pd.Index]:
    """Return the rows that have a frailty group, their group codes, and the groups' names."""
    values, notes = normalize_categories(data.align_to_rows(frailty, "frailty"))
    codes, names = pd.factorize(normalize_ids(values), sort=True)
    if len(names) < 2:
        raise InputError(
            t"{Argument('frailty', values.name)} has fewer than two groups.", hint="Leave it out."
        )
    data = replace(data, notes=(*data.notes, *notes)).exclude_rows(codes < 0, "with a blank group")
    codes = codes[codes >= 0]
    cluster_codes = data.design.cluster_codes
    if cluster_codes is not None and not _is_same_partition(cluster_codes, codes):
        raise InputError(
            t"{Argument('cluster')} and {Argument('frailty')} name different groups.",
            hint="Pass only one of them.",
        )
    return data, codes, pd.Index(names, name=values.name)


def _is_same_partition(first_codes: IndexArray, second_codes: IndexArray) -> bool:
    return np.array_equal(pd.factorize(first_codes)[0], pd.factorize(second_codes)[0])


@dataclass(frozen=True, eq=False)
class _SurvivalTreeBuilder:
    """Grows trees with the same settings on the full sample and on each training sample."""

    presorted: PresortedRows
    criterion: Literal["relative_risk"] | LogRankMethod
    min_people: int
    max_depth: int
    alpha: float | None

    def grow_path(self, sample: ExposureSample) -> PruningPath:
        """Return the unpruned tree of `sample`, with its pruning sequence."""
        nodes = self._grow_nodes(sample, self._build_finder(sample), self.alpha)
        if self.criterion == "relative_risk":
            return PruningPath.from_cost_complexity(nodes)
        return PruningPath.from_maximum_statistics(nodes)

    def build_cross_validator(self, sample: ExposureSample) -> SubtreeCrossValidator:
        """Return a validator that uses the deviance, with the time weights of the criterion."""
        if self.criterion == "relative_risk":
            events = sample.data.event.astype(float)
            return SubtreeCrossValidator(sample, self.grow_path, events, sample.exposure)
        risk_sets = RiskSets.from_histories(sample.data)
        events, exposure = compute_rank_scores(risk_sets, sample.weights, self.criterion)
        scale = (sample.weights * events).sum() / (sample.weights * events**2).sum()
        return SubtreeCrossValidator(sample, self.grow_path, scale * events, scale * exposure)

    def _grow_nodes(
        self, sample: ExposureSample, finder: SplitFinder, alpha: float | None
    ) -> TreeNodes:
        criterion = HazardCriterion(sample, finder, alpha)
        weights = sample.weights * sample.person_fractions
        return grow_tree(self.presorted, criterion, weights, self.max_depth)

    def _build_finder(self, sample: ExposureSample) -> SplitFinder:
        row_count = len(sample.data)
        if self.criterion != "relative_risk":
            workspace = np.empty(row_count, np.int32)
            return LogRankSplitFinder(sample, self.criterion, self.min_people, workspace)
        if sample.frailty_codes is None:
            return lambda _, scans: find_deviance_splits(sample.columns, self.min_people, scans)
        root_only = np.zeros(row_count, np.intp)
        finder = FrailtySplitFinder(sample, sample.frailty_codes, root_only, self.min_people)
        if self.max_depth < 2:
            return finder
        pilot_leaves = get_leaf_numbers(self._grow_nodes(sample, finder, _GROUPED_DATA_ALPHA))
        return replace(finder, background_leaves=np.unique(pilot_leaves, return_inverse=True)[1])
