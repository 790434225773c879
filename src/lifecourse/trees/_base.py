"""The base class of fitted trees: nodes, leaves, rules, pruning and prediction."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Preformatted, Section
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.result import Result
from lifecourse._core.validation import validate_count, validate_number
from lifecourse._parsing.frames import to_dataframe
from lifecourse._sample.people import People
from lifecourse.survival._data.histories import Histories
from lifecourse.trees._builder import TreeNodes, assign_to_leaves
from lifecourse.trees._pruning import PruningPath
from lifecourse.trees._splits import SplitEvaluator

_ROOT_CONDITION = "everyone"
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Result):
    """A binary partition of people by their covariates. Pass it as `by=` to compare its leaves.

    Attributes
    ----------
    nodes
        The nodes by number: the root is 1, and node n has the children 2n and 2n + 1.
    kind
        "discrepancy", "survival" or "mobility".
    notes
        What was excluded or recoded before the tree was grown.
    """

    kind: ClassVar[str]
    nodes: TreeNodes
    _pruning_path: PruningPath
    notes: tuple[str, ...]

    def to_document(self) -> Document:
        """Return the overall fit, the notes, and an indented line for each node."""
        leaf_count = format_count(len(self.leaves), "leaf", "leaves")
        title = f"{self.kind.capitalize()} tree: {leaf_count}, {self._format_fit()}"
        return Document(title, self._build_sections(), notes=self.notes)

    def _build_sections(self) -> list[Section]:
        lines = [
            f"{'  ' * number.bit_length()}{number}) {', '.join(self._format_node(number))}"
            for number in self.nodes
        ]
        return [Preformatted(lines)]

    @abstractmethod
    def _format_fit(self) -> str:
        """Return a summary of the overall fit, for the title."""

    @abstractmethod
    def describe(self, number: int) -> dict[str, Any]:
        """Return the statistics of a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        dict
            The number of `people`, the weighted `share`, and the statistics of this type of tree.
        """

    @property
    @abstractmethod
    def labels(self) -> pd.Series:
        """The number of each person's leaf, by id."""

    @property
    def leaves(self) -> list[int]:
        """The numbers of the leaves, from left to right."""
        return [number for number, node in self.nodes.items() if node.split is None]

    @property
    def gain(self) -> float:
        """The total gain of all splits, on the scale of the criterion."""
        return sum(node.gain for node in self.nodes.values())

    @property
    def table(self) -> pd.DataFrame:
        """Each node's condition, size and statistics, and the variable that splits it."""
        rows = [
            {
                "condition": self.condition(number),
                **self.describe(number),
                "split": node.split.variable if node.split else None,
                **node.test,
            }
            for number, node in self.nodes.items()
        ]
        return pd.DataFrame(rows, pd.Index(list(self.nodes), name="node"))

    def _validate_node(self, number: int) -> None:
        if not isinstance(number, int | np.integer) or number not in self.nodes:
            raise InputError(
                f"There is no node {format_value(number)}.",
                hint=f"The tree has {format_values(self.nodes)}.",
            )

    def leaves_under(self, number: int) -> list[int]:
        """Return the leaves of the subtree that is rooted at a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        list of int
            The numbers of the leaves, from left to right.
        """
        self._validate_node(number)
        return [leaf for leaf in self.leaves if bin(leaf).startswith(bin(number))]

    def condition(self, number: int) -> str:
        """Return the condition that leads from a node's parent to the node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        str
            A text such as "age > 30 or blank"; "everyone" for the root.
        """
        self._validate_node(number)
        split = self.nodes[number // 2].split if number > 1 else None
        return split.format_condition(is_left=number % 2 == 0) if split else _ROOT_CONDITION

    def _format_node(self, number: int) -> list[str]:
        """Return a node's condition, size and statistics as separate texts."""
        statistics = self.describe(number) | self.nodes[number].test
        statistic_texts = [
            _format_statistic(name, value)
            for name, value in statistics.items()
            if name not in ("people", "share") and not np.isnan(value)
        ]
        return [self.condition(number), f"n = {statistics['people']:,}", *statistic_texts]

    def rule(self, number: int) -> str:
        """Return the conjunction of the conditions from the root to a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        str
            The conditions, joined by "and", without those that a later one implies.
        """
        self._validate_node(number)
        # A later bound on the same side, or a later subset of categories, implies the earlier one.
        conditions = {}
        for shift in reversed(range(int(number).bit_length() - 1)):
            ancestor = number >> shift
            split = self.nodes[ancestor // 2].split
            assert split is not None
            is_bound = split.threshold is not None or bool(split.right)
            side = None if split.predictor_type == "category" else (ancestor % 2, is_bound)
            conditions[split.variable, side] = self.condition(ancestor)
        texts = [
            f"({text})" if " or " in text and len(conditions) > 1 else text
            for text in conditions.values()
        ]
        return " and ".join(texts) or _ROOT_CONDITION

    def rules(self) -> pd.Series:
        """Return the `rule` of each leaf.

        Returns
        -------
        Series
            The rules, indexed by leaf number.
        """
        rules = {number: self.rule(number) for number in self.leaves}
        return pd.Series(rules, name="rule").rename_axis("leaf")

    def prune(self, *, leaves: int | None = None, min_gain: float | None = None) -> Self:
        """Return another subtree of the unpruned tree, which may be larger than this one.

        Give exactly one of the two parameters. In R: `prune` for rpart.

        Parameters
        ----------
        leaves
            The maximum number of leaves.
        min_gain
            The gain that the splits must exceed: the complexity penalty.

        Returns
        -------
        Tree
            A tree of the same type.
        """
        if (leaves is None) == (min_gain is None):
            raise InputError(t"Give either {Argument('leaves')} or {Argument('min_gain')}.")
        path = self._pruning_path
        if leaves is not None:
            is_small_enough = np.array(path.leaf_counts) <= validate_count("leaves", leaves)
            min_gain = path.penalties[is_small_enough][-1]
        return replace(self, nodes=path.get_subtree(validate_number("min_gain", min_gain)))

    def predict(self, table: Any) -> pd.Series:
        """Assign new rows to leaves.

        Parameters
        ----------
        table
            A table, a mapping with one row's values, histories, or sequences or distances with
            covariates. It needs each predictor that the tree uses.

        Returns
        -------
        Series
            The leaf number of each row, or of each person.
        """
        frame = get_predictor_table(table)
        leaves = assign_to_leaves(self.nodes, len(frame), SplitEvaluator(frame).get_left_mask)
        return pd.Series(leaves, frame.index, name="leaf")

    def terms(self, table: Any) -> pd.DataFrame:
        """Return the splits as interaction terms for a model.

        Each column indicates the right child of one split, which is the product of the conditions
        that lead to it. The leftmost leaf is the reference.

        Parameters
        ----------
        table
            As in `predict`.

        Returns
        -------
        DataFrame
            A column of 0 and 1 for each split, named by the right child's `rule`.
        """
        leaves = self.predict(table)
        right_children = [number for number in self.nodes if number % 2 and number > 1]
        columns = {
            self.rule(number): leaves.isin(self.leaves_under(number)).astype(np.int8)
            for number in right_children
        }
        return pd.DataFrame(columns, leaves.index)

    def to_dot(self) -> str:
        """Export the tree for Graphviz. In R: `seqtree2dot`.

        Returns
        -------
        str
            A directed graph in the DOT language.
        """
        lines = ["digraph tree {", '  node [shape=box, fontname="Helvetica"];']
        for number in self.nodes:
            label = r"\n".join(map(_escape_dot_text, self._format_node(number)))
            lines.append(f'  {number} [label="{label}"];')
            if number > 1:
                lines.append(f"  {number // 2} -> {number};")
        return "\n".join([*lines, "}", ""])


def get_predictor_table(table: Any) -> pd.DataFrame:
    """Return the rows of any input that `Tree.predict` accepts, as a table."""
    if isinstance(table, Histories):
        return table.table
    if isinstance(getattr(table, "people", None), People):
        return table.people.covariates
    if isinstance(table, Mapping) and not any(map(pd.api.types.is_list_like, table.values())):
        table = [dict(table)]
    return to_dataframe(table)


def _format_statistic(name: str, value: float) -> str:
    if name == "p_value" and value < 1e-4:
        return "p value < 0.0001"
    specification = ".4g"
    if value >= 1000:
        specification = ".0f" if name == "median" else ",.0f"  # a median may be a calendar year
    return f"{name.replace('_', ' ')} {value:{specification}}"


def _escape_dot_text(text: str) -> str:
    return " ".join(text.split()).translate(_DOT_ESCAPES)
