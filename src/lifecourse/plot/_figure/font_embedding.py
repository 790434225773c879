"""TrueType fonts in PDF and PostScript files, in place of matplotlib's default Type 3 fonts.

matplotlib has no font type for a single figure: its backends read `rcParams` while they write.
So a figure's `savefig` sets the font type for the duration of the call.
"""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib import patheffects
from matplotlib.figure import Figure
from matplotlib.ft2font import FaceFlags, FT2Font
from matplotlib.text import Text

from lifecourse.plot._figure.font_fallback import find_covered_characters, find_fonts

type _FontTypeKey = Literal["pdf.fonttype", "ps.fonttype"]

_TRUETYPE = 42
_FONT_TYPE_KEYS: dict[str, _FontTypeKey] = {
    "pdf": "pdf.fonttype",
    "ps": "ps.fonttype",
    "eps": "ps.fonttype",
}
_font_type_lock = threading.RLock()


def enable_truetype_embedding(figure: Figure) -> None:
    """Replace the `savefig` of this figure only. The figure can still be pickled and copied."""
    if "savefig" not in vars(figure):
        savefig = functools.partial(_save_figure, figure)
        savefig.__doc__ = Figure.savefig.__doc__
        vars(figure)["savefig"] = savefig


def _save_figure(figure: Figure, fname: Any, **options: Any) -> None:
    key = _FONT_TYPE_KEYS.get(_infer_format(figure, fname, options.get("format")))
    with ExitStack() as stack:
        if key is not None:
            stack.enter_context(_font_type_lock)
            if matplotlib.rcParams[key] == _TRUETYPE:
                stack.enter_context(_outline_unembeddable_text(figure, key))
            elif key not in _read_configured_keys(matplotlib.matplotlib_fname()):
                stack.enter_context(_use_truetype(key, fname))
                stack.enter_context(_outline_unembeddable_text(figure, key))
        type(figure).savefig(figure, fname, **options)


def _infer_format(figure: Figure, target: object, file_format: str | None) -> str:
    """Return the file format, by the same rules as matplotlib."""
    if file_format is None and isinstance(target, str | os.PathLike):
        file_format = os.path.splitext(os.fsdecode(target))[1].removeprefix(".")
    return (file_format or figure.canvas.get_default_filetype()).lower()


@functools.cache
def _read_configured_keys(matplotlibrc_path: str) -> frozenset[str]:
    """Return the keys set in a matplotlibrc file; `rcParams` cannot tell them from defaults."""
    return frozenset(matplotlib.rc_params_from_file(matplotlibrc_path, use_default_template=False))


@contextmanager
def _use_truetype(key: _FontTypeKey, target: object) -> Iterator[None]:
    from matplotlib.backends.backend_pdf import PdfPages

    # `rc_context` would restore every key, and so undo the changes of other threads.
    previous_type = matplotlib.rcParams[key]
    matplotlib.rcParams[key] = _TRUETYPE
    try:
        if isinstance(target, PdfPages) and not matplotlib.rcParams["pdf.use14corefonts"]:
            with _embed_page_fonts(target):
                yield
        else:
            yield
    finally:
        matplotlib.rcParams[key] = previous_type


@contextmanager
def _embed_page_fonts(pages: Any) -> Iterator[None]:
    """Give the next page of a `PdfPages` its own fonts, and embed them when the page ends.

    `PdfPages` shares fonts among pages and embeds them on closing, with the font type of that
    moment. Type 3 and TrueType text are encoded differently, so other figures' pages cannot share
    fonts with this one. matplotlib has no public interface for this.
    """
    file = pages._ensure_file()
    shared_names = file._fontNames
    shared_tracker = file._character_tracker
    file._fontNames = {}
    file._character_tracker = type(shared_tracker)(shared_tracker.subset_size)
    try:
        yield
    finally:
        try:
            glyph_subsets = file._character_tracker.used
            page_fonts = {
                name: file.embedTTF(path, subset, glyph_subsets[path][subset])
                for (path, subset), name in file._fontNames.items()
            }
        finally:
            file._fontNames = shared_names
            file._character_tracker = shared_tracker
        _add_to_font_dictionary(file, page_fonts)


def _add_to_font_dictionary(file: Any, fonts: dict[Any, Any]) -> None:
    """Add embedded `fonts` to the font dictionary that a `PdfFile` writes when it is closed."""
    if "writeObject" not in vars(file):
        file.writeObject = functools.partial(_write_pdf_object, file, page_fonts={})
    file.writeObject.keywords["page_fonts"].update(fonts)


def _write_pdf_object(file: Any, reference: Any, content: Any, *, page_fonts: Any) -> None:
    if reference is file.fontObject:
        content = content | page_fonts
    type(file).writeObject(file, reference, content)


@contextmanager
def _outline_unembeddable_text(figure: Figure, key: _FontTypeKey) -> Iterator[None]:
    """Draw as paths the texts that use a font which matplotlib cannot embed as TrueType."""
    effects: list[patheffects.AbstractPathEffect] = [patheffects.Normal()]
    get_fonts = functools.cache(find_fonts)
    outlined_texts = [
        text
        for text in figure.findobj(Text)
        if not text.get_path_effects()
        and _uses_unembeddable_font(text, get_fonts(text.get_fontproperties()), key)
    ]
    for text in outlined_texts:
        text.set_path_effects(effects)
    try:
        yield
    finally:
        if outlined_texts:
            for text in figure.findobj(Text):  # includes the ticks created while drawing
                if text.get_path_effects() == effects:
                    text.set_path_effects([])


def _uses_unembeddable_font(text: Text, fonts: list[FT2Font], key: _FontTypeKey) -> bool:
    characters = set(text.get_text() or "0")  # numeric ticks are empty until they are drawn
    for font in fonts:
        covered_characters = find_covered_characters(characters, font)
        if covered_characters and not _is_embeddable(font, key):
            return True
        characters -= covered_characters
    return False


def _is_embeddable(font: FT2Font, key: _FontTypeKey) -> bool:
    """Return whether matplotlib writes a valid TrueType (Type 42) subset of `font`.

    It does not convert the CFF outlines of an OpenType font such as Noto CJK. In PostScript it
    also selects glyphs by name, and many fonts have no glyph names.
    """
    if key == "ps.fonttype" and FaceFlags.GLYPH_NAMES not in font.face_flags:
        return False
    maxp_table = font.get_sfnt_table("maxp")
    return maxp_table is not None and maxp_table["version"] == (1, 0)  # 0.5 with CFF outlines
