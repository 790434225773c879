"""Compare models by information criteria, and test the order of a chain."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.numeric import find_first_maximum
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse.data.sequences import Sequences
from lifecourse.markov._base import Model
from lifecourse.markov._chain.context_counts import count_contexts
from lifecourse.markov._chain.contexts import validate_order
from lifecourse.markov._chain.estimator import build_chain
from lifecourse.markov._inference.g_test import run_g_test
from lifecourse.markov._observations import ObservationSummary, validate_single_channel


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Models of the same observations. `comparison[name]` returns one of them.

    Attributes
    ----------
    table
        For each model: its `log_likelihood`, `parameters`, `aic` and `bic`. From `orders`, also
        the likelihood-ratio `statistic`, `df` and `p_value` against the next lower order, and the
        proportion of `sparse` cells, as in `Homogeneity`.
    models
        The fitted models, by the names in `table`.
    """

    table: pd.DataFrame
    models: dict[Hashable, Any]

    def __getitem__(self, name: Hashable) -> Any:
        if name not in self.models:
            validate_choice("name", name, self.models)
        return self.models[name]

    def to_document(self) -> Document:
        """Return the table of models, and the name of the best by each criterion."""
        column_formats: dict[Hashable, str] = {"df": ".0f", "p_value": ".4f"}
        best_by_aic = self.table.index[self._find_minimum("aic")]
        best_by_bic = self.table.index[self._find_minimum("bic")]
        return Document(
            str(self.best().observation_summary),
            [
                Table("table", self.table, float_format=".2f", column_formats=column_formats),
                f"Lowest AIC: {best_by_aic}. Lowest BIC: {best_by_bic}.",
            ],
        )

    def best(self, criterion: Literal["aic", "bic"] = "bic") -> Any:
        """Return the model with the lowest information criterion.

        Parameters
        ----------
        criterion
            "aic" or "bic".

        Returns
        -------
        Model
            The best model, or the first of them if there is a tie.
        """
        validate_choice("criterion", criterion, ("aic", "bic"))
        return list(self.models.values())[self._find_minimum(criterion)]

    def _find_minimum(self, criterion: str) -> int:
        return int(find_first_maximum(-self.table[criterion].to_numpy()))


def compare(models: Iterable[Model] | Mapping[Any, Model]) -> Comparison:
    """Tabulate the log-likelihood, AIC and BIC of several models.

    Parameters
    ----------
    models
        A list of fitted models, or a mapping of them by name. They must be fitted to the same
        observations, so give them all the same `skip`.

    Returns
    -------
    Comparison
        The table and the models.
    """
    elements = list(models) if isinstance(models, Iterable) else []
    if not elements:
        raise InputError("models must be a list of fitted models, or a mapping of them by name.")
    model_list = list(models.values()) if isinstance(models, Mapping) else elements
    for model in model_list:
        validate_type("Each of models", model, Model, "lc.markov.chain, mtd, hmm or mixture")
    names = elements if isinstance(models, Mapping) else [model.name for model in model_list]
    if len(set(names)) < len(names):
        names = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    _validate_same_observations(names, [model.observation_summary for model in model_list])
    columns = ("log_likelihood", "parameters", "aic", "bic")
    table = pd.DataFrame(
        {column: [getattr(model, column) for model in model_list] for column in columns},
        pd.Index(names, name="model", tupleize_cols=False),
    )
    return Comparison(table, dict(zip(names, model_list, strict=True)))


@public
def orders(
    seqs: Sequences, *, max_order: int = 3, seed: int = 0, threads: int | None = None
) -> Comparison:
    """Fit chains of order 0 to `max_order`, and test each against the next lower order.

    All chains are fitted with `skip=max_order`, and so to the same observations. The test is the
    likelihood-ratio test. Where transitions are rare, G² does not follow a χ² distribution, so the
    p-value is that of a Monte Carlo test conditional on the margins.

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    max_order
        The highest order, 1 or more.
    seed
        The seed of the Monte Carlo test.
    threads
        The number of threads, which does not affect the result; by default, all cores.

    Returns
    -------
    Comparison
        The chains by order, with their information criteria and tests.

    References
    ----------
    Anderson and Goodman (1957). Statistical inference about Markov chains. Annals of Mathematical
    Statistics.
    """
    seqs = validate_single_channel(seqs)
    max_order = validate_order(max_order, "max_order", minimum=1)
    summary = ObservationSummary.from_data(seqs, max_order)
    chains = {}
    test_rows = {}
    # The highest order needs the most memory, so a LimitError precedes the work on the others.
    for order in range(max_order, -1, -1):
        context_counts = count_contexts(seqs, order, max_order, unweighted=order > 0)
        chains[order] = build_chain(context_counts, summary)
        if order:
            test = run_g_test(context_counts, context_counts.contexts[:, :-1], seed=seed)
            test_rows[order] = (test.statistic, test.df, test.p_value, test.sparse_proportion)
    comparison = compare(dict(reversed(chains.items())))
    columns = ["statistic", "df", "p_value", "sparse"]
    tests = pd.DataFrame.from_dict(test_rows, orient="index", columns=columns)
    return replace(comparison, table=comparison.table.join(tests).rename_axis("order"))


def _validate_same_observations(names: list[Any], summaries: list[ObservationSummary]) -> None:
    reference = summaries[0]
    for name, summary in zip(names, summaries, strict=True):
        if not _have_same_observations(reference, summary):
            skips = {other.skip for other in summaries}
            hint: MessageLike = "Fit them all to the same weighted people."
            if len(skips) > 1:
                hint = t"Fit them all with {Argument('skip', max(skips))}."
            raise InputError(
                f"{format_value(names[0])} and {format_value(name)} were fitted to different "
                f"observations ({reference.observation_count:,} and "
                f"{summary.observation_count:,}), so their likelihoods cannot be compared.",
                hint=hint,
            )


def _have_same_observations(first: ObservationSummary, second: ObservationSummary) -> bool:
    first_weights, second_weights = (
        summary.state_weights[summary.state_weights > 0].to_dict() for summary in (first, second)
    )
    if first.observation_count != second.observation_count:
        return False
    if first_weights.keys() != second_weights.keys():
        return False
    aligned_weights = [second_weights[state] for state in first_weights]
    return np.allclose(aligned_weights, list(first_weights.values()), rtol=1e-7, atol=0)
