"""The expectation-maximisation (EM) driver, which iterates several starts together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import warn
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum, rank_with_ties, to_proportions
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count, validate_number

type ParameterTables = Sequence[FloatArray]
"""A model's parameters, or their expected counts. Probabilities sum to 1 along the last axis."""

type Initializer = Callable[[int, np.random.Generator], ParameterTables]
"""Maps the index of a start and its random generator to its initial parameters."""

type ExpectationStep = Callable[[ParameterTables], tuple[FloatArray, ParameterTables]]
"""Maps tables with a first axis of starts to each start's log-likelihood and expected counts."""

MIN_PROBABILITY = 1e-50
"""The lower bound of a nonzero probability, so that it stays nonzero and no product underflows."""

_OPTIMUM_TOLERANCE = 0.01  # the difference in log-likelihood within which optima count as equal


@dataclass(frozen=True, eq=False, repr=False)
class Optima(Result):
    """The local optimum at which each start of EM ended.

    Attributes
    ----------
    table
        For each start: its `log_likelihood`, its `iterations`, and whether it `converged`.
    trace
        The best start's log-likelihood at its initial values and after each iteration.
    """

    table: pd.DataFrame
    trace: pd.Series

    def to_document(self) -> Document:
        """Return the summary and the table of starts."""
        table = Table("table", self.table, float_format=".3f", max_rows=40)
        return Document(self.summary(), [table])

    @property
    def spread(self) -> float:
        """The highest log-likelihood minus the lowest."""
        return float(np.ptp(self.table["log_likelihood"].to_numpy()))

    @property
    def reached(self) -> int:
        """The number of starts that ended within 0.01 of the highest log-likelihood."""
        log_likelihoods = self.table["log_likelihood"]
        return int((log_likelihoods >= log_likelihoods.max() - _OPTIMUM_TOLERANCE).sum())

    def summary(self) -> str:
        """Describe how many starts reached the best optimum.

        Returns
        -------
        str
            One line of text.
        """
        start_count = len(self.table)
        if start_count == 1:
            return f"One start, {format_count(len(self.trace) - 1, 'iteration')}."
        text = f"{self.reached} of {start_count} starts reached this optimum"
        if self.reached < start_count:
            text += f"; the worst ended {self.spread:,.2f} lower"
        if self.reached == 1:
            return f"{text}. More starts may find a better one."
        return f"{text}."


@dataclass(frozen=True)
class EMDriver:
    """The settings of EM, which are validated on construction, and its iteration."""

    starts: int
    max_iterations: int
    tolerance: float
    seed: int

    def __post_init__(self) -> None:
        validate_count("starts", self.starts)
        validate_count("max_iterations", self.max_iterations, minimum=0)
        validate_number("tolerance", self.tolerance)
        validate_count("seed", self.seed, minimum=0)

    def validate_memory(self, table_sizes: Sequence[int]) -> None:
        """Raise `LimitError` unless `run` fits in memory with tables of `table_sizes` entries."""
        check_memory(
            8.0 * self.starts * sum(8 * table_size + 100 for table_size in table_sizes),
            job=f"Running EM from {self.starts:,} starts",
            hint=t"Lower {Argument('starts')}, or fit a smaller model.",
        )

    def run(
        self, initialize: Initializer, run_e_step: ExpectationStep
    ) -> tuple[ParameterTables, ParameterTables, Optima]:
        """Return the best start's parameters, the expected counts under them, and all optima.

        A probability that `initialize` sets to 0 stays 0. Call `validate_memory` first.
        """
        tables = self._initialize_starts(initialize)
        counts = [np.empty_like(table) for table in tables]
        active = np.arange(self.starts)
        traces: list[list[float]] = [[] for _ in active]
        log_likelihoods = np.full(self.starts, -np.inf)
        is_converged = np.zeros(self.starts, bool)
        with show_progress("Fitting by EM", self.starts) as task:
            for iteration in range(self.max_iterations + 1):
                values, expected_counts = run_e_step([table[active] for table in tables])
                for start, value in zip(active, values.tolist(), strict=True):
                    traces[start].append(value)
                for table_counts, active_counts in zip(counts, expected_counts, strict=True):
                    table_counts[active] = active_counts
                if self.tolerance:
                    gains = values - log_likelihoods[active]
                    is_converged[active] = gains <= self.tolerance * np.maximum(np.abs(values), 1)
                log_likelihoods[active] = values
                active = active[~is_converged[active]]
                task.done = self.starts - len(active)
                if not len(active) or iteration == self.max_iterations:
                    break
                for table, table_counts in zip(tables, counts, strict=True):
                    table[active] = _run_m_step(table_counts[active], table[active])
        best = int(find_first_maximum(log_likelihoods))
        if self.tolerance and self.max_iterations and not is_converged[best]:
            limit = Argument("max_iterations", self.max_iterations)
            warn(t"The best start did not converge within {limit}. Raise it.")
        columns = {
            "log_likelihood": log_likelihoods,
            "iterations": [len(trace) - 1 for trace in traces],
            "converged": is_converged,
        }
        optima = Optima(
            pd.DataFrame(columns, pd.RangeIndex(1, self.starts + 1, name="start")),
            pd.Series(traces[best], name="log_likelihood").rename_axis("iteration"),
        )
        return [table[best] for table in tables], [table[best] for table in counts], optima

    def _initialize_starts(self, initialize: Initializer) -> ParameterTables:
        """Return each table with a first axis of starts."""
        tables_by_start = [
            initialize(start, np.random.default_rng([self.seed, start]))
            for start in range(self.starts)
        ]
        return [np.stack(tables) for tables in zip(*tables_by_start, strict=True)]


def perturb_probabilities(
    table: FloatArray, generator: np.random.Generator, power: float = 1.0
) -> FloatArray:
    """Return random probabilities around `table`, with its zeros. `power` raises the variance."""
    return to_proportions(table * (generator.exponential(size=table.shape) ** power + 1e-3))


def argsort_by_weight(weights: FloatArray, profiles: FloatArray) -> IndexArray:
    """Order components by descending weight; ties within EM's precision, by their `profiles`."""
    ranks = rank_with_ties(-np.round(to_proportions(weights), 6))
    return np.lexsort((*-np.round(to_proportions(profiles), 6).T[::-1], ranks))


def _run_m_step(counts: FloatArray, previous: FloatArray) -> FloatArray:
    """Normalise `counts`. A row without counts does not affect the likelihood, and is unchanged."""
    probabilities = np.where(counts.any(axis=-1, keepdims=True), to_proportions(counts), previous)
    return np.where(previous > 0, np.maximum(probabilities, MIN_PROBABILITY), 0)
