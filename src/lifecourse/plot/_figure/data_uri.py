"""Figures as SVG data URIs for HTML pages. The browser renders their text, in its own fonts."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lifecourse.plot._figure.font_fallback import disable_font_fallback
from lifecourse.plot._figure.style import set_percent_ticks

_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "lifecourse", "text.usetex": False}
_NO_METADATA = {"Date": None, "Creator": None, "Type": None, "Format": None}
_PANEL_WIDTH_INCHES = 4.0


def render_data_uri[**P](
    build_figure: Callable[P, Figure], *arguments: P.args, **options: P.kwargs
) -> str:
    """Call a plot function, and return its figure as the `src` of an `img` element.

    Equal figures give equal bytes. The labels need no installed font.
    """
    with disable_font_fallback():
        figure = build_figure(*arguments, **options)
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # missing from the font that measures the text
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def render_panel_data_uri(draw: Callable[[Axes], object], *, height: float = 2.1) -> str:
    """Return the data URI of one panel, `height` inches high, whose y axis is a proportion.

    The margins are fixed, which is several times faster than constrained layout.
    """
    return render_data_uri(_build_panel, draw, height)


def _build_panel(draw: Callable[[Axes], object], height: float) -> Figure:
    width = _PANEL_WIDTH_INCHES
    figure = Figure((width, height))
    axes = figure.add_axes((0.5 / width, 0.28 / height, 1 - 0.62 / width, 1 - 0.38 / height))
    draw(axes)
    axes.set(xlabel="", ylabel="")
    set_percent_ticks(axes)
    return figure
