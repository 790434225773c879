"""Plots of clusterings and of distance matrices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lifecourse import cluster
from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_list
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice, validate_count, validate_type
from lifecourse._sample.people import PerPerson
from lifecourse.cluster._hierarchical import Hierarchy
from lifecourse.cluster._linkage import find_cluster_roots
from lifecourse.cluster._quality.assessment import Quality
from lifecourse.cluster._representatives import Criterion
from lifecourse.cluster._solutions import Solutions
from lifecourse.data.sequences import Sequences
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.plot._boxplots import draw_boxes
from lifecourse.plot._figure.layout import (
    MAX_PANELS,
    AxesLike,
    create_panel_grid,
    group_rows_with_titles,
)
from lifecourse.plot._figure.legend import build_line_legend, build_state_legend
from lifecourse.plot._figure.style import (
    BLUE,
    DARK_GRAY,
    VERMILION,
    get_line_style,
    set_percent_ticks,
)
from lifecourse.plot._figure.text import escape_math
from lifecourse.plot._figure.time_axis import infer_time_label
from lifecourse.plot._index import MAX_SEPARATED_ROWS, draw_sequence_image

QUALITY_INDEX_LABELS = {
    "silhouette": "Silhouette",
    "point_biserial": "Point-biserial",
    "hubert_gamma": "Hubert's gamma",
    "hubert_c": "Hubert's C (lower is better)",
    "calinski_harabasz": "Calinski-Harabasz",
    "r2": "Pseudo-R²",
    "calinski_harabasz_squared": "Calinski-Harabasz, squared",
    "r2_squared": "Pseudo-R², squared",
}
_MAX_VECTOR_POINTS = 2000


def dendrogram(
    hierarchy: Hierarchy, *, k: int | None = None, leaves: int = 200, ax: AxesLike = None
) -> Figure:
    """Plot the top merges of a hierarchical clustering.

    Parameters
    ----------
    hierarchy
        The result of `cluster.hierarchical`.
    k
        The number of types at which to mark a cut. The types are numbered on the x axis.
    leaves
        The maximum number of leaves; each is a cluster. There are at least `k`.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_type("hierarchy", hierarchy, Hierarchy, "lc.cluster.hierarchical(d)")
    merges = hierarchy.merges
    min_leaf_count = 1 if k is None else validate_count("k", k)
    leaf_count = min(max(validate_count("leaves", leaves), min_leaf_count), len(merges) + 1)
    row_roots = find_cluster_roots(merges, leaf_count)[hierarchy.leaf_of_row]
    row_order = hierarchy.distances.people.get_row_indices(hierarchy.leaves(), "leaves")
    leaf_x = {int(root): index + 0.5 for index, root in enumerate(pd.unique(row_roots[row_order]))}
    apexes = {root: (x, 0.0) for root, x in leaf_x.items()}
    links = []
    top_merges = slice(len(merges) + 1 - leaf_count, None)
    for (first, second), height in zip(
        merges[top_merges].tolist(), hierarchy.heights[top_merges], strict=True
    ):
        first_x, second_x = apexes[first][0], apexes[second][0]
        links.append([apexes[first], (first_x, height), (second_x, height), apexes[second]])
        apexes[first] = ((first_x + second_x) / 2, height)
    grid = create_panel_grid([hierarchy.description[0].upper() + hierarchy.description[1:]], ax)
    (axes,) = grid.axes
    axes.add_collection(LineCollection(links, colors=DARK_GRAY, linewidths=0.8))
    y_max = 1.03 * hierarchy.heights.max(initial=0) or 1
    axes.set(xlim=(0, leaf_count), ylim=(0, y_max), xticks=[])
    if k is not None:
        row_x = pd.Series([leaf_x[root] for root in row_roots])
        type_ranges = row_x.groupby(hierarchy.cut(k).labels.to_numpy()).agg(["min", "max"])
        axes.set_xticks(type_ranges.mean(axis=1), type_ranges.index.astype(str))
        if k > 1:
            # Cut midway between the merges that leave k and k - 1 clusters.
            cut_height = np.append(0, hierarchy.heights)[-k : len(merges) + 3 - k].mean()
            axes.axhline(cut_height, color=VERMILION, linestyle="--", linewidth=1)
    grid.set_axis_labels(x="" if k is None else "Type", y="Height")
    return grid.finalize_figure()


def quality(
    result: Quality | Solutions,
    *,
    indices: Sequence[str] = ("silhouette", "point_biserial", "hubert_gamma", "hubert_c", "r2"),
    ax: AxesLike = None,
) -> Figure:
    """Plot cluster quality indices against the number of types, with a dot at each one's optimum.

    Parameters
    ----------
    result
        The result of `cluster.quality` or `cluster.solutions`.
    indices
        The columns of the quality table to plot. Those that were not computed are omitted.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    result = result.quality if isinstance(result, Solutions) else result
    validate_type("result", result, Quality, "lc.cluster.solutions(d)")
    indices = to_list(indices)
    for name in indices:
        validate_choice("indices", name, QUALITY_INDEX_LABELS)
    table = result.table
    columns = [name for name in indices if name in table and table[name].notna().any()]
    entries = build_line_legend(QUALITY_INDEX_LABELS[column] for column in columns)
    grid = create_panel_grid([""], ax, legend_entries=entries, panel_size=(5.2, 3.0))
    (axes,) = grid.axes
    is_numbered = table.index.dtype.kind == "i"
    x = table.index if is_numbered else table.index.map(lambda label: escape_math(str(label)))
    for index, column in enumerate(columns):
        best_row = table.index.get_loc(result.best(column))
        axes.plot(x, table[column], marker="o", markevery=[best_row], **get_line_style(index))
    if is_numbered:
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    grid.set_axis_labels(x="Number of types")
    return grid.finalize_figure()


def mds(d: Distances, *, by: PerPerson = None, ax: AxesLike = None) -> Figure:
    """Plot the first two dimensions of multidimensional scaling (MDS).

    Each distinct sequence is a dot whose area shows its weight.

    Parameters
    ----------
    d
        The distances between all pairs.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel, with the whole sample in grey behind it.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    scaling = cluster.mds(d)
    titles, group_rows = group_rows_with_titles(d.people, by)
    unique_count = d.source.row_count
    points = np.empty((unique_count, 2))
    points[d.of_row] = scaling.coordinates.to_numpy()
    grid = create_panel_grid(titles, ax)
    area_per_weight = min(30, 4000 / len(d)) * len(d) / d.unique_weights.sum()
    for axes, rows in zip(grid.axes, group_rows, strict=True):
        group_weights = sum_by_code(d.of_row[rows], d.people.weights[rows], unique_count)
        series = [(group_weights, BLUE, 0.55)]
        if by is not None:
            series.insert(0, (d.unique_weights, "#DDDDDD", 1.0))
        for weights, color, alpha in series:
            has_weight = weights > 0
            axes.scatter(
                points[has_weight, 0],
                points[has_weight, 1],
                s=np.clip(area_per_weight * weights[has_weight], 1, 400),
                c=color,
                alpha=alpha,
                linewidths=0,
                rasterized=unique_count > _MAX_VECTOR_POINTS,
            )
        axes.set_aspect("equal", adjustable="datalim")
    x_label, y_label = (
        f"Dimension {number} ({proportion:.0%})" for number, proportion in scaling.shares.items()
    )
    grid.set_axis_labels(x=x_label, y=y_label)
    return grid.finalize_figure()


@public
def representatives(
    d: Distances,
    *,
    by: PerPerson = None,
    criterion: Criterion = "density",
    coverage: float = 0.25,
    count: int | None = None,
    radius: float = 0.1,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the sequences that `cluster.representatives` selects. In R: `seqrplot`.

    The height of each is the share of the weight that is nearest to it.

    Parameters
    ----------
    d
        The distances between all pairs, computed from `Sequences`.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    criterion
        The order of selection: "density", "frequency" or "centrality".
    coverage
        The selection stops when the neighbourhoods contain this proportion of the weight.
    count
        The maximum number of representatives. If it is set, `coverage` is ignored.
    radius
        The radius of a neighbourhood, as a proportion of the maximum distance.
    legend
        Whether to draw the legend.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Gabadinho, Ritschard, Studer and Müller (2011). Extracting and rendering representative
    sequences. In Knowledge Discovery, Knowledge Engineering and Knowledge Management.
    """
    seqs = _get_sequences(d)
    table = cluster.representatives(
        d, by=by, criterion=criterion, coverage=coverage, count=count, radius=radius
    )
    group_titles, _ = group_rows_with_titles(d.people, by)
    if by is None:
        group_tables = [table]
    else:
        group_codes = table.index.codes[0]
        group_tables = [table.iloc[group_codes == code] for code in range(len(group_titles))]
    titles = [
        f"{title}, {group_table['covers'].sum():.0%}\N{NO-BREAK SPACE}covered"
        for title, group_table in zip(group_titles, group_tables, strict=True)
    ]
    entries = build_state_legend(seqs) if legend else None
    grid = create_panel_grid(titles, ax, legend_entries=entries)
    for axes, group_table in zip(grid.axes, group_tables, strict=True):
        ids = group_table.index.get_level_values(-1)
        codes = seqs.codes[seqs.people.get_row_indices(ids, "representatives")]
        heights = group_table["share"].to_numpy()
        draw_sequence_image(axes, seqs, codes, heights, separators=len(ids) <= MAX_SEPARATED_ROWS)
        set_percent_ticks(axes)
    grid.set_axis_labels(x=infer_time_label(seqs.times), y="Share nearest")
    return grid.finalize_figure()


@public
def relative_frequency(
    d: Distances,
    *,
    by: PerPerson = None,
    groups: int = 20,
    sort: PerPerson = None,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the medoids of `cluster.relative_frequency` and the distances to them.

    In R: `seqrfplot`.

    Parameters
    ----------
    d
        The distances between all pairs, computed from `Sequences`.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each of its groups
        has a row of two panels.
    groups
        The number of frequency groups of equal weight, each of which has one medoid.
    sort
        A covariate's name or a Series by id to sort by. By default, the first MDS coordinate.
    legend
        Whether to draw the legend.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Fasang and Liao (2014). Visualizing sequences in the social sciences: relative frequency
    sequence plots. Sociological Methods & Research 43(4), 643-676.
    """
    seqs = _get_sequences(d)
    group_titles, group_rows = group_rows_with_titles(d.people, by, MAX_PANELS // 2)
    sort_keys = None if sort is None else d.people.align(sort, "sort")
    grid = create_panel_grid(
        [
            title
            for group_title in group_titles
            for title in (group_title, "Distance to the medoid")
        ],
        ax,
        legend_entries=build_state_legend(seqs) if legend else None,
        panel_size=(3.4, 3.2),
        column_count=2,
    )
    for rows, medoid_axes, box_axes in zip(
        group_rows, grid.axes[::2], grid.axes[1::2], strict=True
    ):
        group_distances = d if by is None else d[d.ids[rows]]
        table = cluster.relative_frequency(group_distances, groups=groups, sort=sort_keys)
        codes = seqs.codes[seqs.people.get_row_indices(table.index, "medoids")]
        draw_sequence_image(medoid_axes, seqs, codes, np.ones(groups), separators=groups <= 60)
        set_percent_ticks(medoid_axes, total=groups)
        draw_boxes(box_axes, table, np.arange(groups) + 0.5, thickness=min(5, 100 / groups))
        box_axes.set(ylim=(groups, 0), yticks=[], xlim=(0, d.pairs.values.max(initial=0) or 1))
    grid.set_axis_labels(y="People")
    return grid.finalize_figure()


def _get_sequences(d: Distances) -> Sequences:
    validate_distances(d)
    if not isinstance(d.sequences, Sequences):
        raise InputError("This plot needs distances that were computed from Sequences.")
    return d.sequences
