"""Fallback fonts for characters that the configured fonts lack."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontEntry, FontPath, FontProperties, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

from lifecourse._core.errors import InputError

_MAX_LISTED_CHARACTERS = 5
_NUMERIC_TICK_CHARACTERS = "0123456789.−"
# These fonts map every character to a placeholder.
_PLACEHOLDER_FAMILY = re.compile(r"last ?resort|adobe (blank|notdef)", re.IGNORECASE)
# TeX's fonts, which matplotlib ships, map characters to unrelated glyphs.
_TEX_FAMILY = re.compile(r"cm[a-z]+10")

_is_fallback_enabled = ContextVar("is_fallback_enabled", default=True)


@contextmanager
def disable_font_fallback() -> Iterator[None]:
    """Skip the font search and its error, for SVG whose text a browser renders in its own fonts."""
    with _is_fallback_enabled.set(False):
        yield


def apply_font_fallback(artists: Iterable[Artist]) -> None:
    """Append installed fonts to the font families of each text, until they cover its characters.

    Installed fonts are searched only if a character is missing from the configured fonts.
    Raises `InputError` if no installed font has it.
    """
    if not _is_fallback_enabled.get():
        return
    texts_by_font: dict[FontProperties, list[Text]] = defaultdict(list)
    characters_by_font: dict[FontProperties, set[str]] = defaultdict(set)
    for artist in artists:
        for text, content in _iterate_texts(artist):
            properties = text.get_fontproperties()
            if content and not text.get_usetex() and properties.get_file() is None:
                texts_by_font[properties].append(text)
                characters_by_font[properties].update(content)
    # The keys are the texts' own mutable properties, so read all of them before changing any.
    groups = [
        (properties, texts, characters_by_font[properties])
        for properties, texts in texts_by_font.items()
    ]
    missing_sets = [
        _find_missing_characters(characters, properties) for properties, _, characters in groups
    ]
    if not any(missing_sets):
        return
    fallback_families = _select_fallback_families(set().union(*missing_sets))
    for (properties, texts, _), missing_characters in zip(groups, missing_sets, strict=True):
        if missing_characters:
            families = [*_resolve_families(properties), *fallback_families]
            for text in texts:
                text.set_fontfamily(families)


def find_fonts(properties: FontProperties) -> list[FT2Font]:
    """Return the fonts in which matplotlib looks for each glyph of a text, in order."""
    if properties.get_file() is not None:
        return [font_manager.get_font(fontManager.findfont(properties))]
    return [font_manager.get_font(path) for path in _resolve_families(properties).values()]


def find_covered_characters(characters: set[str], font: FT2Font) -> set[str]:
    """Return the `characters` for which `font` itself has a glyph."""
    return {character for character in characters if font.get_char_index(ord(character))}


def _resolve_families(properties: FontProperties) -> dict[str, FontPath]:
    """Return the file of each installed family of `properties`, or else of the default family."""
    paths = {}
    for family in properties.get_family():
        single_family = properties.copy()
        single_family.set_family(family)
        with suppress(ValueError):
            paths[family] = fontManager.findfont(single_family, fallback_to_default=False)
    if paths:
        return paths
    default = properties.copy()
    default.set_family(fontManager.defaultFamily["ttf"])
    return {fontManager.defaultFamily["ttf"]: fontManager.findfont(default)}


def _iterate_texts(artist: Artist) -> Iterator[tuple[Text, str]]:
    """Yield each text in `artist`, with the characters that it displays."""
    if isinstance(artist, Text):
        yield artist, artist.get_text()
    elif isinstance(artist, Axis):
        yield artist.label, artist.label.get_text()
        if isinstance(artist.get_major_formatter(), ScalarFormatter):
            # Numeric ticks are created at draw time, as copies of the first.
            for tick in artist.majorTicks:
                yield tick.label1, _NUMERIC_TICK_CHARACTERS
        else:
            for label in artist.get_majorticklabels():
                yield label, label.get_text() or " "
    else:
        hides_axis = isinstance(artist, Axes) and not artist.axison
        for child in artist.get_children():
            if not (hides_axis and isinstance(child, Axis)):
                yield from _iterate_texts(child)


def _find_missing_characters(characters: set[str], properties: FontProperties) -> set[str]:
    for font in find_fonts(properties):
        if not _PLACEHOLDER_FAMILY.search(font.family_name):
            characters = characters - find_covered_characters(characters, font)
    return {character for character in characters if _needs_glyph(character)}


def _needs_glyph(character: str) -> bool:
    """Return False for control and format characters, and for variation selectors."""
    if unicodedata.category(character) in ("Cc", "Cf", "Cs"):
        return False
    return "VARIATION SELECTOR" not in unicodedata.name(character, "")


def _select_fallback_families(characters: set[str]) -> list[str]:
    """Return few installed families that together cover `characters` (greedy set cover)."""
    coverage = _compute_coverage(characters)
    if characters.difference(*coverage.values()) and _register_new_fonts():
        coverage = _compute_coverage(characters)
    if uncovered := characters.difference(*coverage.values()):
        raise InputError(
            f"No installed font has glyphs for these characters of the plot's labels: "
            f"{_format_characters(uncovered)}.",
            hint="Install a font that has them, such as the Noto font for their script, or change "
            "the labels. To use a font file, pass it to "
            "matplotlib.font_manager.fontManager.addfont and add its name to "
            'matplotlib.rcParams["font.family"].',
        )
    families = []
    remaining = set(characters)
    while remaining:
        family = max(coverage, key=lambda name: len(coverage[name] & remaining))
        families.append(family)
        remaining -= coverage[family]
    return families


def _compute_coverage(characters: set[str]) -> dict[str, set[str]]:
    """Return the subset of `characters` in each installed family, preferred families first."""
    # A private-use character means something else in each font, so only the user can choose one.
    characters = {character for character in characters if unicodedata.category(character) != "Co"}
    regular_entries: dict[str, FontEntry] = {}
    for entry in sorted(fontManager.ttflist, key=_score_regular_style):
        if not (_PLACEHOLDER_FAMILY.search(entry.name) or _TEX_FAMILY.fullmatch(entry.name)):
            regular_entries.setdefault(entry.name, entry)
    configured = matplotlib.rcParams["font.sans-serif"]
    region = _infer_cjk_region(characters)

    def rank_family(name: str) -> tuple[int, bool, bool, bool, str]:
        index = configured.index(name) if name in configured else len(configured)
        return index, "Mono" in name, "Sans" not in name, not name.endswith(region), name

    coverage = {}
    for name in sorted(regular_entries, key=rank_family):
        entry = regular_entries[name]
        with suppress(OSError, RuntimeError):  # deleted or damaged since matplotlib listed it
            font = FT2Font(entry.fname, face_index=entry.index)
            if font.scalable:
                coverage[name] = find_covered_characters(characters, font)
    return coverage


def _score_regular_style(entry: FontEntry) -> float:
    """Return 0 for the upright face of normal weight and width, and more for other faces."""
    return (
        fontManager.score_style("normal", entry.style)
        + fontManager.score_weight("normal", entry.weight)
        + fontManager.score_stretch("normal", entry.stretch)
    )


def _infer_cjk_region(characters: set[str]) -> str:
    """Return the suffix of the CJK families whose regional glyph forms suit `characters`."""
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in characters}
    if scripts & {"HIRAGANA", "KATAKANA"}:
        return " JP"
    return " KR" if "HANGUL" in scripts else " SC"


def _register_new_fonts() -> bool:
    """Register the fonts installed since matplotlib cached its list; return whether any were."""
    entry_count = len(fontManager.ttflist)
    registered_paths = {entry.fname for entry in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - registered_paths):
        with suppress(Exception):  # like matplotlib, skip a file that FreeType cannot use
            fontManager.addfont(path)
    return len(fontManager.ttflist) > entry_count


def _format_characters(characters: set[str]) -> str:
    listed = sorted(characters)[:_MAX_LISTED_CHARACTERS]
    text = ", ".join(f"{character} (U+{ord(character):04X})" for character in listed)
    if len(characters) > len(listed):
        text += f" and {len(characters) - len(listed)} more"
    return text
