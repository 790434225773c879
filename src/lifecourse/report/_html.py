"""Render the results of a study with the templates of the report."""

import platform
from importlib.metadata import version

import jinja2
import numpy as np
import pandas as pd

from lifecourse import cluster, plot
from lifecourse._core.document import Table
from lifecourse._core.formatting import format_count, format_people
from lifecourse._core.labels import format_label
from lifecourse._core.version import __version__
from lifecourse.data.sequences import Sequences
from lifecourse.data.summary import Summary
from lifecourse.plot._cluster import QUALITY_INDEX_LABELS
from lifecourse.plot._figure.data_uri import render_data_uri
from lifecourse.report import _descriptions as descriptions
from lifecourse.report import _tables as tables
from lifecourse.report._methods_text import format_methods
from lifecourse.report._redaction import redact_note
from lifecourse.report._results import StudyResults, get_clustered_sequences

_MAX_TRANSITION_PLOT_STATES = 14
_OVERALL_PANEL_HEIGHT = 2.7
_MINUS_SIGN = "−"


def render_report(study: StudyResults) -> str:
    """Return the HTML of the report. The templates escape all text."""
    seqs = get_clustered_sequences(study)
    summary = study.seqs.summary()
    template = _create_environment().get_template("report.html")
    return template.render(
        study=study,
        spec=study.specification,
        k=len(study.typology),
        summary=summary,
        facts=_format_facts(study.seqs, summary),
        notes=[redact_note(note) for note in (*study.seqs.notes, *study.notes)],
        times=seqs.times,
        states=descriptions.get_state_styles(seqs),
        time_proportions=descriptions.compute_time_proportions(seqs),
        overall_panels=descriptions.draw_panels(seqs, _OVERALL_PANEL_HEIGHT),
        frequent_sequences=descriptions.find_frequent_sequences(seqs),
        transition_plot=_draw_transitions(seqs),
        quality_plot=render_data_uri(plot.quality, study.solutions),
        tables=_build_tables(study),
        quality_headings=tables.QUALITY_HEADINGS,
        index_names=QUALITY_INDEX_LABELS,
        types=descriptions.build_type_profiles(study),
        patterns=descriptions.select_type_patterns(study),
        crosstabs={name: descriptions.tabulate_types(study, name) for name in study.by},
        tree_plot=_draw_tree(study),
        sample_agreement=_compute_sample_agreement(study),
        methods=format_methods(study),
        versions=_get_versions(),
    )


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lifecourse.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_cells": _format_cells,
        "format_count": format_count,
        "format_label": format_label,
        "format_number": _format_number,
        "format_p_value": _format_p_value,
        "format_people": format_people,
        "format_percent": _format_percent,
    }
    return environment


def _format_facts(seqs: Sequences, summary: Summary) -> dict[str, str]:
    facts = {"Time": f"{seqs.times[0]} to {seqs.times[-1]}", **summary.format_facts()}
    if len(summary.empty_ids):  # the summary lists their ids
        facts["No states"] = format_people(seqs.people.design.count_people(seqs.is_unobserved))
    return facts | {"Weights": seqs.people.design.format_weights()}


def _build_tables(study: StudyResults) -> dict[str, Table]:
    result_tables = [tables.build_quality_table(study.solutions)]
    if study.robustness:
        result_tables.append(tables.build_agreement_table(study.robustness))
        result_tables.append(tables.build_stability_table(study.robustness))
    if study.multifactor:
        result_tables.append(tables.build_multifactor_table(study.multifactor))
    return {table.name: table for table in result_tables}


def _draw_transitions(seqs: Sequences) -> str | None:
    if len(seqs.states) > _MAX_TRANSITION_PLOT_STATES or len(seqs.times) < 2:
        return None
    return render_data_uri(plot.transitions, seqs, stays=False)


def _draw_tree(study: StudyResults) -> str | None:
    if study.tree is None or len(study.tree.nodes) < 2:
        return None
    return render_data_uri(plot.tree, study.tree, legend=False)


def _compute_sample_agreement(study: StudyResults) -> float | None:
    """Return the adjusted Rand index of the robustness sample's types, if there is a sample."""
    if study.robustness is None or not study.checked:
        return None
    return cluster.adjusted_rand(study.robustness.typology, study.typology)


def _get_versions() -> dict[str, str]:
    versions = {"lifecourse": __version__, "Python": platform.python_version()}
    return versions | {name: version(name) for name in ("NumPy", "pandas", "Numba")}


def _format_cells(table: Table) -> pd.DataFrame:
    return table.format_cells(truncate=False).map(lambda text: text.replace("-", _MINUS_SIGN))


def _format_percent(proportion: float) -> str:
    if pd.isna(proportion):
        return tables.MISSING_TEXT
    return "<1%" if 0 < proportion < 0.005 else f"{proportion:.0%}"


def _format_number(value: float, digits: int = 2, sign: str = "") -> str:
    if not np.isfinite(value):
        return tables.MISSING_TEXT
    return f"{value:{sign},.{digits}f}".replace("-", _MINUS_SIGN)


def _format_p_value(value: float) -> str:
    if np.isnan(value):
        return tables.MISSING_TEXT
    return "<0.001" if value < 0.0009995 else f"{value:.3f}"
