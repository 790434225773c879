"""The search space of an episode: its fixed events, and the sites at which events are mined."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice, pairwise
from typing import Self

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.messages import Argument
from lifecourse.events._constraints import TimeConstraints
from lifecourse.events._episodes.graph import Episode, EpisodeEdge, EpisodeNode
from lifecourse.events._episodes.matcher import EdgeConstraint, GapConstraints
from lifecourse.events._sequences import Events

_DEFAULT_INSERTED_NODE = EpisodeNode("", None, TimeConstraints(window=0), is_wildcard=True)

type Shape = tuple[tuple[int, ...], ...]
"""For each site up to the last one that has events, the number of events in each of its nodes."""

type Members = list[int]
"""The indices of a node's events among all the events of an episode."""


@dataclass(frozen=True)
class MiningSite:
    """A wildcard, or an elastic `edge`. Its nodes have the settings of `template`."""

    name: str
    template: EpisodeNode
    candidate_codes: tuple[int, ...]
    edge: EpisodeEdge | None = None


@dataclass(frozen=True, eq=False)
class EpisodePlan:
    """An episode whose members are numbered: first the fixed events, then each site's events."""

    episode: Episode
    fixed_codes: tuple[int, ...]
    fixed_members: dict[str, Members]
    sites: list[MiningSite]
    _constraint_cache: dict[tuple[Shape, bool], GapConstraints] = field(default_factory=dict)

    @classmethod
    def from_episode(cls, episode: Episode, events: Events) -> Self:
        """Resolve the event names of `episode`, and validate that it can occur."""
        if not episode._nodes:
            raise InputError(
                "The episode is empty.", hint="Add a node, as in Episode().node('married')."
            )
        fixed_codes: list[int] = []
        fixed_members = {}
        sites = []
        for node in episode._sort_nodes():
            for edge in episode._edges:
                if edge.is_elastic and edge.target == node.name:
                    templates = (node, episode._get_node(edge.source), _DEFAULT_INSERTED_NODE)
                    template = next(other for other in templates if other.is_wildcard)
                    sites.append(
                        MiningSite(edge.label, template, _get_codes(template, events), edge)
                    )
            codes = _get_codes(node, events)
            if node.is_wildcard:
                sites.append(MiningSite(node.name, node, codes))
            else:
                first_member = len(fixed_codes)
                fixed_codes += codes
                fixed_members[node.name] = list(range(first_member, len(fixed_codes)))
        plan = cls(episode, tuple(fixed_codes), fixed_members, sites)
        if (plan._build_constraints((), is_final=False).min_gaps.diagonal() > 0).any():
            raise InputError(
                t"The episode cannot occur: its minimum gaps sum to more than a "
                t"{Argument('max_gap')} or a {Argument('span')} allows.",
                hint="Relax one of these constraints.",
            )
        return plan

    def is_complete(self, shape: Shape) -> bool:
        """Return whether every wildcard has an event."""
        return all(site.edge for site in self.sites[len(shape) :])

    def iterate_extensions(self, shape: Shape, last_code: int) -> Iterator[tuple[Shape, list[int]]]:
        """Yield each shape with one more event, and the candidate codes of that event.

        Each instance of the episode is reached by exactly one series of extensions.
        """
        if shape:
            site = self.sites[len(shape) - 1]
            *event_counts, last_count = shape[-1]
            if last_count != site.template.max_events:
                higher_codes = [code for code in site.candidate_codes if code > last_code]
                yield (*shape[:-1], (*event_counts, last_count + 1)), higher_codes
            if site.edge:
                yield (*shape[:-1], (*shape[-1], 1)), list(site.candidate_codes)
        for skipped_count, site in enumerate(self.sites[len(shape) :]):
            yield (*shape, *[()] * skipped_count, (1,)), list(site.candidate_codes)
            if not site.edge:  # an elastic edge may stay empty, and a wildcard may not
                break

    def get_constraints(self, shape: Shape, *, is_final: bool) -> GapConstraints:
        """Return the constraints on `shape`; unless `is_final`, those that hold in any extension.

        An inserted node can bridge a gap and so raise the support. The last step of an elastic
        edge that can still be extended therefore has no maximum gap.
        """
        key = (shape, is_final)
        if key not in self._constraint_cache:
            self._constraint_cache[key] = self._build_constraints(shape, is_final=is_final)
        min_gaps, min_times, max_times = self._constraint_cache[key]
        members = slice(len(self.fixed_codes) + sum(map(sum, shape)))  # without the placeholders
        return GapConstraints(
            min_gaps[members, members].copy(), min_times[members], max_times[members]
        )

    def format_instance(
        self, shape: Shape, codes: tuple[int, ...], names: list[str]
    ) -> tuple[str, list[str]]:
        """Return the text of an instance, and the text of each of its sites.

        A node's step in the text is the length of the longest path to it.
        """

        def format_node(members: Members) -> str:
            return f"({','.join(names[codes[member]] for member in members)})"

        members_by_name, insertions = self._assign_members(shape)
        depth_by_name: dict[str, int] = {}
        texts_by_depth = defaultdict(list)
        for node in self.episode._sort_nodes():
            node_depth = 0
            for edge in self.episode._edges:
                if edge.target != node.name:
                    continue
                _, inserted_nodes = insertions.get(edge, (_DEFAULT_INSERTED_NODE, []))
                first_depth = depth_by_name[edge.source] + 1
                for depth, members in enumerate(inserted_nodes, first_depth):
                    texts_by_depth[depth].append(format_node(members))
                node_depth = max(node_depth, first_depth + len(inserted_nodes))
            depth_by_name[node.name] = node_depth
            texts_by_depth[node_depth].append(format_node(members_by_name[node.name]))
        text = "-".join("&".join(texts_by_depth[depth]) for depth in sorted(texts_by_depth))
        site_nodes = self._assign_site_members(shape)
        return text, ["-".join(map(format_node, nodes)) for nodes in site_nodes]

    def _build_constraints(self, shape: Shape, *, is_final: bool) -> GapConstraints:
        """Return the constraints on `shape`, with one placeholder for each empty wildcard."""
        members_by_name, insertions = self._assign_members(shape)
        nodes = [(members_by_name[node.name], node.constraints) for node in self.episode._nodes]
        extensible_sites = [] if is_final else self.sites[max(len(shape) - 1, 0) :]
        extensible_edges = [site.edge for site in extensible_sites]
        edges: list[EdgeConstraint] = []
        for edge in self.episode._edges:
            template, inserted_nodes = insertions.get(edge, (_DEFAULT_INSERTED_NODE, []))
            nodes += [(members, template.constraints) for members in inserted_nodes]
            path = [members_by_name[edge.source], *inserted_nodes, members_by_name[edge.target]]
            min_gap = edge.constraints.min_gap
            max_gaps = [edge.constraints.max_gap] * (len(path) - 1)
            if edge in extensible_edges:
                max_gaps[-1] = None
            for (sources, targets), max_gap in zip(pairwise(path), max_gaps, strict=True):
                edges.append((sources, targets, min_gap, max_gap))
            edges.append((path[0], path[-1], min_gap, edge.constraints.window))
        return GapConstraints.from_graph(nodes, edges, self.episode.span)

    def _assign_site_members(self, shape: Shape) -> list[list[Members]]:
        """Return the members of each node of each site. An empty wildcard gets one placeholder."""
        remaining_shape = [() if site.edge else (1,) for site in self.sites[len(shape) :]]
        member_indices = count(len(self.fixed_codes))
        return [
            [list(islice(member_indices, event_count)) for event_count in event_counts]
            for event_counts in (*shape, *remaining_shape)
        ]

    def _assign_members(
        self, shape: Shape
    ) -> tuple[dict[str, Members], dict[EpisodeEdge, tuple[EpisodeNode, list[Members]]]]:
        """Return the members of each named node, and each elastic edge's template and nodes."""
        members_by_name = dict(self.fixed_members)
        insertions = {}
        for site, nodes in zip(self.sites, self._assign_site_members(shape), strict=True):
            if site.edge:
                insertions[site.edge] = (site.template, nodes)
            else:
                members_by_name[site.name] = nodes[0]
        return members_by_name, insertions


def _get_codes(node: EpisodeNode, events: Events) -> tuple[int, ...]:
    """Return the sorted codes of the events that `node` names, or all codes if it names none."""
    if node.event_names is None:
        return tuple(range(len(events.names)))
    codes = set()
    for name in node.event_names:
        code = events._name_matcher.find_index(name)
        if code is None:
            raise InputError(
                f"The node {format_value(node.name)} names {format_value(name)}, which is not an "
                "event in the data.",
                hint=suggest_choice(name, events.names),
            )
        codes.add(code)
    return tuple(sorted(codes))
