"""`Episode`: a directed acyclic graph whose nodes are sets of events."""

import graphlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from lifecourse._core.document import Document, Preformatted
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import format_label, to_list
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.validation import validate_count, validate_number
from lifecourse.events._constraints import TimeConstraints
from lifecourse.events._result_table import format_options


@dataclass(frozen=True)
class EpisodeNode:
    """Events within `constraints.window` of each other.

    The `event_names` of a wildcard are its candidates, or None if every event is one.
    """

    name: str
    event_names: tuple[str, ...] | None
    constraints: TimeConstraints
    is_wildcard: bool = False
    max_events: int | None = None

    def format_line(self) -> str:
        """Return a line such as "next: ? among A, B (window=2)"."""
        content = ", ".join(self.event_names or ["any event"])
        if self.is_wildcard:
            content = f"? among {content}"
        options = {name: value for name, value in self.constraints.to_dict().items() if value}
        return f"{self.name}: {content}{format_options(options)}"


@dataclass(frozen=True)
class EpisodeEdge:
    """One node before another. `constraints.window` is the span, including inserted nodes."""

    source: str
    target: str
    constraints: TimeConstraints
    is_elastic: bool = False

    @property
    def label(self) -> str:
        """The names of the two nodes, joined by an arrow."""
        return f"{self.source} → {self.target}"

    def format_line(self) -> str:
        """Return a line such as "A → B, elastic (max_gap=2)"."""
        options = {
            "min_gap": self.constraints.min_gap,
            "max_gap": self.constraints.max_gap,
            "span": self.constraints.window,
        }
        label = f"{self.label}, elastic" if self.is_elastic else self.label
        return label + format_options(options)


@dataclass(frozen=True, repr=False)
class Episode(Result):
    """A partial order of events, which `episodes` counts.

    An episode is immutable: each method returns a larger one. Nodes with no path between them are
    parallel, and match in either order. No observed event matches two of the episode's events.
    Every time constraint is inclusive.

    Attributes
    ----------
    span
        The maximum time from the first event of an occurrence to the last, as in `Episode(span=5)`.

    References
    ----------
    Joshi, Karypis and Kumar (2001). A universal formulation of sequential patterns.

    Examples
    --------
    >>> Episode().node("left").node("wed").node("child").edge("left", ["wed", "child"], max_gap=5)
    Episode
      left: left
      wed: wed
      child: child
      left → wed (max_gap=5)
      left → child (max_gap=5)
    """

    span: float | None = field(default=None, kw_only=True)
    _nodes: tuple[EpisodeNode, ...] = field(default=(), kw_only=True)
    _edges: tuple[EpisodeEdge, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.span is not None:
            validate_number("span", self.span)

    def to_document(self) -> Document:
        """Return a line for each node and each edge, for display."""
        lines = [f"  {node.format_line()}" for node in self._nodes]
        lines += [f"  {edge.format_line()}" for edge in self._edges]
        return Document("Episode" + format_options({"span": self.span}), [Preformatted(lines)])

    @public
    def node(
        self,
        name: Hashable,
        events: Any = None,
        *,
        window: float = 0,
        min_age: float | None = None,
        max_age: float | None = None,
    ) -> Episode:
        """Add a node that must contain specified events.

        Parameters
        ----------
        name
            The name by which edges refer to the node.
        events
            One event or a list of events. By default, the event called `name`.
        window
            The maximum time between the events, which may be in any order. 0 means simultaneous.
        min_age, max_age
            The earliest and latest time of each of the events.

        Returns
        -------
        Episode
            This episode with the node.
        """
        constraints = _build_node_constraints(window, min_age, max_age)
        event_names = _to_names(name if events is None else events)
        return self._add_node(EpisodeNode(format_label(name), event_names, constraints))

    @public
    def wildcard(
        self,
        name: Hashable,
        *,
        among: Iterable[Any] | None = None,
        max_events: int | None = None,
        window: float = 0,
        min_age: float | None = None,
        max_age: float | None = None,
    ) -> Episode:
        """Add a node whose events, one or more, are to be mined.

        Parameters
        ----------
        name
            The name by which edges refer to the node, and the name of its column in the result.
        among
            The events that the node may contain. By default, all events.
        max_events
            The maximum number of events in the node.
        window, min_age, max_age
            As in `node`.

        Returns
        -------
        Episode
            This episode with the wildcard.
        """
        constraints = _build_node_constraints(window, min_age, max_age)
        if max_events is not None:
            max_events = validate_count("max_events", max_events)
        event_names = None if among is None else _to_names(among)
        node = EpisodeNode(
            format_label(name), event_names, constraints, is_wildcard=True, max_events=max_events
        )
        return self._add_node(node)

    @public
    def edge(
        self,
        source: str | Iterable[str],
        target: str | Iterable[str],
        *,
        min_gap: float | None = None,
        max_gap: float | None = None,
        elastic: bool = False,
        span: float | None = None,
    ) -> Episode:
        """Add an edge, which requires one node to precede another.

        Parameters
        ----------
        source, target
            The name of a node, or a list of names. Each source gets an edge to each target.
        min_gap
            The minimum time from the source's last event to the target's first. By default the
            target must be strictly later; 0 allows the same time.
        max_gap
            The maximum time from the source's first event to the target's last.
        elastic
            Whether mining may insert more nodes on the edge, with the gaps applying to each step.
            They have the settings of the wildcard at the target or else at the source; if there is
            none, they contain any simultaneous events.
        span
            The maximum time from the source to the target, however many nodes are inserted.

        Returns
        -------
        Episode
            This episode with the edges.
        """
        if span is not None:
            validate_number("span", span)
        constraints = TimeConstraints(min_gap=min_gap, max_gap=max_gap, window=span)
        edges = list(self._edges)
        for source_name, target_name in product(_to_names(source), _to_names(target)):
            self._get_node(source_name)
            self._get_node(target_name)
            if any((edge.source, edge.target) == (source_name, target_name) for edge in edges):
                raise InputError(
                    f"There is already an edge from {format_value(source_name)} to "
                    f"{format_value(target_name)}."
                )
            edges.append(EpisodeEdge(source_name, target_name, constraints, bool(elastic)))
        episode = replace(self, _edges=tuple(edges))
        episode._sort_nodes()  # raises if the edges form a cycle
        return episode

    def _get_node(self, name: str) -> EpisodeNode:
        node_by_name = {node.name: node for node in self._nodes}
        if name not in node_by_name:
            raise InputError(
                f"There is no node {format_value(name)}; add nodes before their edges.",
                hint=suggest_choice(name, node_by_name),
            )
        return node_by_name[name]

    def _sort_nodes(self) -> list[EpisodeNode]:
        """Return the nodes in topological order."""
        sorter = graphlib.TopologicalSorter[str]({node.name: () for node in self._nodes})
        for edge in self._edges:
            sorter.add(edge.target, edge.source)
        try:
            return [self._get_node(name) for name in sorter.static_order()]
        except graphlib.CycleError as error:
            cycle = " → ".join(error.args[1])
            raise InputError(f"The edges form a cycle: {cycle}.", hint="Remove one.") from None

    def _add_node(self, node: EpisodeNode) -> Episode:
        if any(node.name == other.name for other in self._nodes):
            raise InputError(
                f"There is already a node {format_value(node.name)}.",
                hint="To use an event twice, give the second node another name, as in "
                f".node('again', {format_value(node.name)}).",
            )
        return replace(self, _nodes=(*self._nodes, node))


def _build_node_constraints(
    window: float, min_age: float | None, max_age: float | None
) -> TimeConstraints:
    validate_number("window", window)  # None, which elsewhere means no constraint, would act as 0
    return TimeConstraints(window=window, min_age=min_age, max_age=max_age)


def _to_names(labels: Any) -> tuple[str, ...]:
    """Return one label or a list of labels as distinct strings."""
    names = tuple(dict.fromkeys(map(format_label, to_list(labels))))
    if not names:
        raise InputError("The list of events or nodes is empty.", hint="Name one or more.")
    return names
