"""Render a `Document` as plain text or as HTML."""

import textwrap
from html import escape

import pandas as pd

from lifecourse._core.document import Document, Preformatted, Section, Table

_LINE_WIDTH = 100
_MIN_LABEL_WIDTH = 12


def render_text(document: Document) -> str:
    """Return `document` as text for a terminal."""
    entries = [*document.facts.items(), *(("Note", note) for note in document.format_notes())]
    label_width = max([_MIN_LABEL_WIDTH, *(len(label) + 2 for label, _ in entries)])
    lines = [document.title]
    for label, text in entries:
        prefix = f"  {label:<{label_width}}"
        indent = " " * len(prefix)
        lines.append(
            textwrap.fill(text, _LINE_WIDTH, initial_indent=prefix, subsequent_indent=indent)
        )
    sections = [text for text in map(_render_text_section, document.sections) if text]
    if sections and entries:
        lines.append("")
    if sections:
        lines.append("\n\n".join(sections))
    return "\n".join(lines)


def _render_text_section(section: Section) -> str:
    if isinstance(section, Preformatted):
        return "\n".join(section.lines)
    if isinstance(section, str):
        return section
    if section.frame.empty:
        return ""
    body = _align_text_left(section).to_string(index=section.show_index)
    lines = [section.caption, *body.splitlines(), section.format_truncation()]
    return "\n".join(line.rstrip() for line in lines if line)


def _align_text_left(table: Table) -> pd.DataFrame:
    """Return the formatted cells with string columns padded, since pandas aligns right."""
    cells = table.format_cells()
    if isinstance(cells.columns, pd.MultiIndex):
        return cells
    headers = cells.columns.tolist()
    for index, header in enumerate(headers):
        if isinstance(table.frame.dtypes.iloc[index], pd.StringDtype):
            column = cells.iloc[:, index]
            column_width = max(len(str(header)), *map(len, column))
            cells.isetitem(index, column.str.ljust(column_width))
            headers[index] = str(header).ljust(column_width)
    return cells.set_axis(pd.Index(headers, dtype=object, name=cells.columns.name), axis=1)


def render_html(document: Document) -> str:
    """Return `document` as an HTML fragment, in which all text is escaped."""
    elements = [f"<p><strong>{escape(document.title)}</strong></p>"]
    entries = [f"{escape(label)}: {escape(text)}" for label, text in document.facts.items()]
    entries += [f"<em>{escape(note)}</em>" for note in document.format_notes()]
    if entries:
        elements.append(f"<ul>{''.join(f'<li>{entry}</li>' for entry in entries)}</ul>")
    elements += map(_render_html_section, document.sections)
    # Without these classes, a notebook typesets the text between two dollar signs as LaTeX.
    return f'<div class="lifecourse tex2jax_ignore mathjax_ignore">{"".join(elements)}</div>'


def _render_html_section(section: Section) -> str:
    if isinstance(section, Preformatted):
        return f"<pre>{escape('\n'.join(section.lines))}</pre>" if section.lines else ""
    if isinstance(section, str):
        return _render_html_paragraph(section)
    if section.frame.empty:
        return ""
    return (
        _render_html_paragraph(section.caption)
        + render_html_table(section)
        + _render_html_paragraph(section.format_truncation())
    )


def render_html_table(table: Table, *, truncate: bool = True) -> str:
    """Return the `<table>` element of `table`, with escaped cells and labels."""
    cells = table.format_cells(truncate=truncate)
    return cells.to_html(index=table.show_index, border=0, escape=True)


def _render_html_paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""
