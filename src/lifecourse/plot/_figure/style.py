"""Colours, line styles and the appearance of axes."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse.data.alphabet import MISSING, MISSING_COLOR, PALETTE, Alphabet
from lifecourse.data.sequences import Sequences

FONT_SIZE = 9
DARK_GRAY = "#333333"
LIGHT_GRAY = "#BBBBBB"
BLUE = "#0072B2"
VERMILION = "#D55E00"

_YELLOW = "#F0E442"  # has too little contrast for a line on white
_LINE_COLORS = (DARK_GRAY, *(color for color in PALETTE if color != _YELLOW))
_LINE_STYLES = ("-", "--", "-.", ":")


def style_axes(axes: Axes) -> None:
    """Hide the top and right spines, and set the colours and font size of the others."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(LIGHT_GRAY)
    axes.tick_params(labelsize=FONT_SIZE - 0.5, color=LIGHT_GRAY, labelcolor=DARK_GRAY, length=3)


def set_percent_ticks(axes: Axes, total: float = 1) -> None:
    """Label the y axis at 0%, 50% and 100% of `total`."""
    axes.set_yticks([0, total / 2, total], ["0%", "50%", "100%"])


def get_line_style(index: int) -> dict[str, Any]:
    """Return the colour and dash pattern of a group's line, which must not resemble a state."""
    return {
        "color": _LINE_COLORS[index % len(_LINE_COLORS)],
        "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)],
    }


def get_alphabet_colors(alphabet: Alphabet) -> list[str]:
    """Return the hex colour of each state, or raise `InputError` if one is invalid."""
    for state, color in zip(alphabet.states, alphabet.colors, strict=True):
        if not is_color_like(color):
            raise InputError(
                f"The colour {format_value(color)} of state {format_value(state)} is invalid.",
                hint=f"Use a matplotlib colour, such as '{BLUE}'.",
            )
    return [to_hex(color) for color in alphabet.colors]


def get_state_colors(seqs: Sequences) -> list[str]:
    """Return the hex colour of each state code, followed by that of the missing state."""
    return [*get_alphabet_colors(seqs.alphabet), MISSING_COLOR]


def get_state_labels(seqs: Sequences, missing: bool = True) -> list[str]:
    """Return the state labels, and that of the missing state if `missing` is set and it occurs."""
    labels = list(seqs.alphabet.labels)
    if missing and seqs.has_missing:
        labels.append(str(MISSING))
    return labels
