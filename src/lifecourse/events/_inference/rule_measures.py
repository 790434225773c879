"""`Rules`, and the interestingness measures of its table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lifecourse._core.document import Document
from lifecourse._core.formatting import format_count
from lifecourse._core.numeric import TIE_TOLERANCE, rank_with_ties, sum_sorted
from lifecourse._core.result import Result
from lifecourse._core.typing import FloatArray
from lifecourse.events._mining.counters import AnyCounter, PatternCounter
from lifecourse.events._result_table import build_display_table, select_table_rows, to_count_column


@dataclass(frozen=True, eq=False, repr=False)
class Rules(Result):
    """Association rules by descending intensity. Select rows as from `Patterns`: `rules[:10]`.

    With n people, of whom n_A have the `premise`, n_B the `conclusion`, and n_AB (the `count`) the
    one followed by the other, and with p = n_B / n, the `table` has:

    - `support` n_AB / n, `confidence` c = n_AB / n_A, and `lift` c / p;
    - Gras's `implication` index z = (n_A − n_AB − E) / √E, where E = n_A (1 − p), and its
      `intensity` Φ(−z). Under sampling weights, n is the effective sample size (Σw)² / Σw²;
    - `j_measure` c log₂(c / p) + (1 − c) log₂((1 − c) / (1 − p)).

    If the patterns were counted by windows, windows replace people. The other counting methods have
    no n, and give only the count and the confidence.
    """

    table: pd.DataFrame
    _premises: AnyCounter
    _conclusions: AnyCounter
    _joint_patterns: AnyCounter | None  # each premise followed by its conclusion, if ordered

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, key: Any) -> Rules:
        rows = select_table_rows(self.table, key)
        return Rules(
            self.table.iloc[rows],
            self._premises.take(rows),
            self._conclusions.take(rows),
            None if self._joint_patterns is None else self._joint_patterns.take(rows),
        )

    __iter__ = None

    def to_document(self) -> Document:
        """Return the first rules, for display."""
        timing = "at any time" if self._joint_patterns is None else "after the premise"
        title = f"{format_count(len(self), 'rule')}, with the conclusion {timing}"
        return Document(title, [build_display_table(self.table)])


def build_rule_table(
    counter: AnyCounter,
    *,
    premise_texts: list[str],
    conclusion_texts: list[str],
    premise_counts: FloatArray,
    conclusion_counts: FloatArray,
    joint_totals: FloatArray,
) -> pd.DataFrame:
    """Return the table of `Rules`. `counter` provides the data and the counting method."""
    events = counter.events
    design = events.people.design
    effective_size = design.compute_effective_sizes(np.zeros(len(events), np.intp), 1)[0]
    joint_weights, joint_counts = joint_totals
    with np.errstate(divide="ignore", invalid="ignore"):
        confidence = joint_counts / premise_counts
        base_rate = conclusion_counts / _count_units(counter)
        c, p = _round_to_one(confidence), _round_to_one(base_rate)
        effective_counts = premise_counts * effective_size / events._sample_size
        implication = (p - c) * np.sqrt(effective_counts / np.where(p < 1, 1 - p, np.nan))
        columns = {
            "premise": pd.array(premise_texts, dtype="str"),
            "conclusion": pd.array(conclusion_texts, dtype="str"),
            "count": to_count_column(joint_counts, design),
            "support": np.minimum(joint_weights / events._sample_size, 1),
            "confidence": confidence,
            "lift": confidence / base_rate,
            "implication": implication,
            "intensity": special.ndtr(-implication),
            "j_measure": (special.rel_entr(c, p) + special.rel_entr(1 - c, 1 - p)) / np.log(2),
        }
    return pd.DataFrame(columns)


def sort_rules(rules: Rules, min_confidence: float) -> Rules:
    """Sort by descending intensity and then confidence, and drop rules below `min_confidence`."""
    if not len(rules):
        return rules
    confidence = rules.table["confidence"].fillna(0).to_numpy()
    implication = rules.table["implication"].fillna(np.finfo(np.float32).max).round(9).to_numpy()
    order = np.lexsort((-rank_with_ties(confidence), rank_with_ties(implication)))
    selected = rules[order[confidence[order] >= min_confidence * (1 - TIE_TOLERANCE)]]
    return replace(selected, table=selected.table.reset_index(drop=True))


def _count_units(counter: AnyCounter) -> float:
    """Return the weighted number of people or of windows, or NaN for other counting methods."""
    events = counter.events
    if isinstance(counter, PatternCounter) and counter.counting == "windows":
        first_start, last_starts = counter.compute_window_starts()
        return sum_sorted(events.weights * np.maximum(last_starts - first_start + 1, 0))
    return events._sample_size if counter.counting == "people" else np.nan


def _round_to_one(proportions: FloatArray) -> FloatArray:
    """Return `proportions` with 1 in place of the values that are above or tied with 1."""
    return np.where(proportions > 1 - TIE_TOLERANCE, 1, proportions)
