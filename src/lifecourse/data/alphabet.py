"""The states that sequences can take, with a label and a colour for each."""

import colorsys
import enum
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label, to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse.data.limits import validate_state_count

State = Hashable  # not a `type` statement, since `@public` validates by the annotation's value


class Missing(enum.Enum):
    """The label of the missing state in tables. It is not a string, so no state can equal it."""

    MISSING = "(missing)"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__


MISSING = Missing.MISSING
MISSING_COLOR = "#D0D0D0"

# The first seven are Okabe and Ito's. Each later colour is the farthest from those before it, from
# white and from `MISSING_COLOR`, for normal vision and for the three types of colour blindness.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#F0E442", "#CC79A7",
    "#3C2A00", "#2A1A77", "#AAF690", "#5E003C", "#A24C3C", "#BBA25E", "#664C77",
    "#9090FF", "#3CE6A2", "#804C00", "#A2114C", "#FFCCFF", "#FFBB66",
)  # fmt: skip


@dataclass(frozen=True, init=False, repr=False)
class Alphabet(Result):
    """An ordered set of states, each with a label and a colour.

    Parameters
    ----------
    states
        The states in their order for tables and legends, or a mapping from state to label.
    labels, colors
        Mappings by state. By default, a state's label is its name and its colour comes from a
        colour-blind-safe palette.
    """

    states: tuple[State, ...]
    labels: tuple[str, ...]
    colors: tuple[str, ...]

    def __init__(
        self,
        states: Iterable[State] | Mapping[Any, str],
        *,
        labels: Mapping[Any, str] | None = None,
        colors: Mapping[Any, str] | None = None,
    ) -> None:
        if isinstance(states, str | set) or not isinstance(states, Iterable):
            raise InputError(t"{Argument('states', states)} must be a list of states, in order.")
        object.__setattr__(self, "states", tuple(to_python_scalar(state) for state in states))
        validate_state_count(len(self), hint="Merge rare states.")
        names = [format_label(state) for state in self.states]
        if duplicates := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"states lists {format_values(duplicates)} more than once.", hint="List each once."
            )
        if isinstance(states, Mapping):
            labels = {**states, **(labels or {})}
        default_colors = [_get_default_color(code) for code in range(len(self))]
        object.__setattr__(self, "labels", self._override_defaults(names, labels, "labels"))
        object.__setattr__(
            self, "colors", self._override_defaults(default_colors, colors, "colors")
        )

    def _override_defaults(
        self, defaults: list[str], overrides: Mapping[Any, str] | None, parameter: str
    ) -> tuple[str, ...]:
        """Return one value for each state: from `overrides`, or else from `defaults`."""
        if not isinstance(overrides, Mapping | None):
            raise InputError(f"{parameter} must be a mapping by state, such as {{'A': ...}}.")
        values = list(defaults)
        for state, value in (overrides or {}).items():
            values[self.get_code(state, parameter)] = str(value)
        return tuple(values)

    def __len__(self) -> int:
        return len(self.states)

    def __iter__(self) -> Iterator[State]:
        return iter(self.states)

    def __contains__(self, state: object) -> bool:
        return format_label(state) in self._code_by_name

    def to_document(self) -> Document:
        """Return the table of labels and colours, for display."""
        frame = pd.DataFrame({"label": self.labels, "color": self.colors}, index=self.to_index())
        return Document(f"Alphabet of {len(self)} states", [Table("states", frame)])

    @property
    def missing_code(self) -> int:
        """The code of the missing state, which follows that of the last state."""
        return len(self.states)

    @property
    def ended_code(self) -> int:
        """The code that pads the positions after a sequence's end."""
        return len(self.states) + 1

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest integer type that holds every code."""
        return np.min_scalar_type(self.ended_code)

    def get_code(self, state: object, parameter: str = "state") -> int:
        """Return the code of `state`, which may be `MISSING`. An error names `parameter`."""
        if state is MISSING:
            return self.missing_code
        if state not in self:
            raise InputError(
                f"{parameter} names {format_value(state)}, which is not a state.",
                hint=suggest_choice(state, self.states),
            )
        return self._code_by_name[format_label(state)]

    def to_index(self, *, missing: bool = False) -> pd.Index:
        """Return the states as a pandas index; if `missing`, followed by `MISSING`."""
        return pd.Index([*self.states, MISSING] if missing else self.states, name="state")

    @public
    def reindex(
        self, states: Iterable[State], labels: Mapping[Any, str], colors: Mapping[Any, str]
    ) -> Alphabet:
        """Return an alphabet of `states`, in which existing states keep their label and colour.

        `labels` and `colors` take precedence. A new state gets the first unused default colour.
        """
        states = list(states)
        old_codes = {state: self.get_code(state) for state in states if state in self}
        new_labels = {state: self.labels[code] for state, code in old_codes.items()} | dict(labels)
        new_colors = {state: self.colors[code] for state, code in old_codes.items()} | dict(colors)
        used_colors = set(new_colors.values())
        colored_names = set(map(format_label, new_colors))
        default_colors = map(_get_default_color, range(2 * len(states)))
        unused_colors = (color for color in default_colors if color not in used_colors)
        uncolored_states = (state for state in states if format_label(state) not in colored_names)
        new_colors |= dict(zip(uncolored_states, unused_colors, strict=False))
        return Alphabet(states, labels=new_labels, colors=new_colors)

    @cached_property
    def _code_by_name(self) -> dict[str, int]:
        return {format_label(state): code for code, state in enumerate(self.states)}


def build_gray_palette(count: int) -> list[str]:
    """Return evenly spaced greys darker than `MISSING_COLOR`, interleaved for contrast."""
    shades = np.linspace(0x18, 0xB0, count).astype(int)
    order = np.argsort(np.arange(count) % ((count + 1) // 2), kind="stable")
    return [f"#{shade:02X}{shade:02X}{shade:02X}" for shade in shades[order]]


def _get_default_color(code: int) -> str:
    if code < len(PALETTE):
        return PALETTE[code]
    # Irrational steps in hue and lightness keep consecutive colours apart, for any number of them.
    rgb = colorsys.hls_to_rgb(code * 0.618034 % 1, 0.3 + 0.45 * (code * 0.414214 % 1), 0.6)
    return "#" + "".join(f"{round(255 * component):02X}" for component in rgb)
