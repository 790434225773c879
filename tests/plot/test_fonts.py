"""Font embedding and fallback. The tests see only matplotlib's own fonts and those they build."""

import base64
import copy
import io
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

import lifecourse as lc
from lifecourse import plot
from lifecourse.plot._figure import font_fallback
from lifecourse.plot._figure.data_uri import render_data_uri, render_panel_data_uri
from tests.helpers import from_letters, simulate_careers

pytestmark = pytest.mark.filterwarnings("error:Glyph")

CHINESE = "工作"
THAI = "งาน"


def build_font(path, family, characters, *, is_truetype=True, has_glyph_names=True):
    """Write a font in which each character is a rectangle of a different height."""
    character_map = {ord(character): f"glyph{index}" for index, character in enumerate(characters)}
    names = [".notdef", *character_map.values()]
    glyphs = {}
    for index, name in enumerate(names):
        pen = TTGlyphPen(None) if is_truetype else T2CharStringPen(1000, None)
        height = 100 + 600 * index // len(names)
        pen.moveTo((100, 0))
        for point in [(100, height), (900, height), (900, 0)]:
            pen.lineTo(point)
        pen.closePath()
        glyphs[name] = pen.glyph() if is_truetype else pen.getCharString()
    postscript_name = family.replace(" ", "")
    builder = FontBuilder(1000, isTTF=is_truetype)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(character_map)
    if is_truetype:
        builder.setupGlyf(glyphs)
    else:
        builder.setupCFF(postscript_name, {}, glyphs, {})
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable(
        {"familyName": family, "styleName": "Regular", "psName": postscript_name}
    )
    builder.setupOS2(sTypoAscender=800, sTypoDescender=-200)
    builder.setupPost(keepGlyphNames=has_glyph_names)
    builder.save(path)


@pytest.fixture(autouse=True)
def system_font_paths(monkeypatch):
    """Hide the system's fonts, and yield the list of paths that a new font scan finds."""
    data_directory = Path(matplotlib.get_data_path())
    bundled = [
        entry for entry in fontManager.ttflist if data_directory in Path(entry.fname).parents
    ]
    paths = []
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fontManager._findfont_cached.cache_clear()
    yield paths
    fontManager._findfont_cached.cache_clear()


@pytest.fixture
def install_font(tmp_path):
    def install(family, characters, **options):
        path = tmp_path / f"{family}.ttf"
        build_font(path, family, characters, **options)
        fontManager.addfont(path)

    return install


def plot_label(label, **options):
    return plot.distribution(from_letters("AAB", "ABB").with_states(labels={"A": label}), **options)


def save_to_bytes(figure, file_format):
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format)
    return buffer.getvalue()


def find_font_types(content):
    """Return the types of the fonts embedded in a PDF or PostScript file: 3, or 42 for TrueType."""
    patterns = {3: rb"/Subtype /Type3|/FontType 3 ", 42: rb"/CIDFontType2|/FontType 42 "}
    return {font_type for font_type, pattern in patterns.items() if re.search(pattern, content)}


def get_legend_families(figure):
    return figure.legends[0].get_texts()[0].get_fontfamily()


@pytest.mark.parametrize("suffix", ["pdf", "ps", "eps", "PDF"])
@pytest.mark.parametrize("has_user_axes", [False, True])
def test_savefig_embeds_truetype_and_restores_rcparams(tmp_path, suffix, has_user_axes):
    settings = dict(matplotlib.rcParams.find_all("font"))
    figure = plot_label("Łódź office", ax=Figure().subplots() if has_user_axes else None)
    path = tmp_path / f"figure.{suffix}"
    figure.savefig(path)
    assert find_font_types(path.read_bytes()) == {42}
    assert find_font_types(save_to_bytes(figure, suffix)) == {42}
    assert dict(matplotlib.rcParams.find_all("font")) == settings


def test_default_format_embeds_truetype(tmp_path):
    with matplotlib.rc_context({"savefig.format": "pdf"}):
        plot_label("work").savefig(tmp_path / "figure")
    assert find_font_types((tmp_path / "figure.pdf").read_bytes()) == {42}


def test_copied_figures_save_themselves_with_truetype():
    figure = plot_label("work")
    for duplicate in (copy.deepcopy(figure), pickle.loads(pickle.dumps(figure))):
        duplicate.set_size_inches(5, 5)
        content = save_to_bytes(duplicate, "pdf")
        assert find_font_types(content) == {42}
        assert b"/MediaBox [ 0 0 360 360 ]" in content


def test_failed_and_concurrent_saves_restore_rcparams(tmp_path):
    with pytest.raises(FileNotFoundError):
        plot_label("work").savefig(tmp_path / "missing" / "figure.pdf")
    figures = [plot_label("work") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        contents = list(pool.map(save_to_bytes, figures, ["pdf"] * 3))
    assert [find_font_types(content) for content in contents] == [{42}] * 3
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_font_type_in_matplotlibrc_is_respected(tmp_path, monkeypatch):
    (tmp_path / "matplotlibrc").write_text("pdf.fonttype: 3\n")
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path))
    figure = plot_label("Łódź")
    assert find_font_types(save_to_bytes(figure, "pdf")) == {3}
    assert find_font_types(save_to_bytes(figure, "eps")) == {42}


def save_pages(*figures):
    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.compression": 0}), PdfPages(buffer) as pages:
        for figure in figures:
            pages.savefig(figure)
    return buffer.getvalue()


def test_pdf_pages_embeds_truetype_for_every_selected_font():
    content = save_pages(plot_label("work"), plot_label("Łódź"))
    assert find_font_types(content) == {42}
    selected_names = set(re.findall(rb"/(F\d+) [\d.]+ Tf", content))
    assert selected_names == set(re.findall(rb"/(F\d+) \d+ 0 R", content))


def test_pdf_pages_keeps_the_encoding_of_other_figures():
    other_figure = Figure()
    other_figure.text(0.5, 0.5, "Q")
    content = save_pages(other_figure, plot_label("Q"), other_figure)
    assert find_font_types(content) == {3, 42}
    assert content.count(b"(Q)") == 2
    assert content.count(b"(\x00Q)") == 1


def test_pdf_pages_with_core_fonts_embeds_no_font():
    with matplotlib.rc_context({"pdf.use14corefonts": True}):
        content = save_pages(plot_label("work"))
    assert b"/Helvetica" in content
    assert find_font_types(content) == set()


def test_fallback_font_is_drawn_and_embedded(install_font):
    install_font("Test Han", CHINESE)
    install_font("Test Thai", THAI)
    figure = plot_label(f"{CHINESE} {THAI}")
    assert get_legend_families(figure) == ["sans-serif", "Test Thai", "Test Han"]
    for file_format in ("pdf", "eps"):
        content = save_to_bytes(figure, file_format)
        assert find_font_types(content) == {42}
        assert b"TestHan" in content
    assert len({save_to_bytes(plot_label(label), "rgba") for label in CHINESE}) == 2


@pytest.mark.parametrize(
    ("file_format", "options"),
    [
        ("pdf", {"is_truetype": False}),
        ("eps", {"is_truetype": False}),
        ("eps", {"has_glyph_names": False}),
    ],
)
def test_unembeddable_font_is_saved_as_outlines(install_font, file_format, options):
    install_font("Test Han", CHINESE, **options)
    figures = [plot_label(label) for label in CHINESE]
    contents = [save_to_bytes(figure, file_format) for figure in figures]
    assert find_font_types(contents[0]) == {42}
    assert b"TestHan" not in contents[0]
    assert len({re.sub(rb"CreationDate.*", b"", content) for content in contents}) == 2
    assert not any(text.get_path_effects() for text in figures[0].findobj(Text))


def test_configured_families_take_precedence(install_font):
    install_font("A Han", CHINESE)
    install_font("B Han", CHINESE)
    with matplotlib.rc_context({"font.family": ["DejaVu Serif", "B Han"]}):
        assert get_legend_families(plot_label(CHINESE)) == ["DejaVu Serif", "B Han"]
    with matplotlib.rc_context({"font.sans-serif": ["DejaVu Sans", "B Han"]}):
        assert get_legend_families(plot_label(CHINESE)) == ["sans-serif", "B Han"]
    with matplotlib.rc_context({"font.family": "Not Installed"}):
        assert get_legend_families(plot_label(CHINESE)) == ["DejaVu Sans", "A Han"]


def test_configured_font_without_latin_falls_back_for_labels_and_ticks(install_font):
    install_font("Test Han", CHINESE)
    with matplotlib.rc_context({"font.family": "Test Han"}):
        figure = plot.mean_time(from_letters("AAB", "ABB"))
    figure.draw_without_rendering()
    families = {tuple(label.get_fontfamily()) for label in figure.axes[0].get_yticklabels()}
    assert families == {("Test Han", "DejaVu Sans")}


@pytest.mark.parametrize(("label", "region"), [("工作", "SC"), ("作る", "JP"), ("일", "KR")])
def test_cjk_region_follows_the_script(install_font, label, region):
    for suffix in ("JP", "KR", "SC"):
        install_font(f"Test CJK {suffix}", "工作る일")
    assert get_legend_families(plot_label(label))[-1] == f"Test CJK {region}"


def test_font_installed_after_the_font_cache_is_found(tmp_path, system_font_paths):
    build_font(tmp_path / "new.ttf", "Test Thai", THAI)
    (tmp_path / "damaged.ttf").write_bytes(b"not a font")
    system_font_paths.extend(map(str, tmp_path.iterdir()))
    assert get_legend_families(plot_label(THAI))[-1] == "Test Thai"


@pytest.mark.parametrize("label", ["work", "Łódź", "работа", "عمل", "a\u200db\ufe0f\x81"])
def test_covered_labels_need_no_font_search(monkeypatch, label):
    monkeypatch.delattr(font_fallback, "_select_fallback_families")
    assert get_legend_families(plot_label(label)) == ["sans-serif"]


def build_sequences(**covariates):
    return lc.from_wide(simulate_careers(60, 6, 3)).with_covariates(pd.DataFrame(covariates))


def plot_tree_condition(text):
    seqs = from_letters(*["AAA"] * 30, *["BBB"] * 30)
    seqs = seqs.with_covariates(pd.DataFrame({"group": [text] * 30 + ["other"] * 30}))
    return plot.tree(lc.trees.discrepancy(lc.distances(seqs, lc.measures.LCS()), "group"))


def plot_curves(text, **options):
    seqs = build_sequences(group=np.resize([text, "other"], 60))
    histories = lc.survival.time_to_state(seqs, seqs.states[0])
    return plot.curves(lc.survival.kaplan_meier(histories, by="group"), **options)


def plot_patterns(text):
    events = lc.events.from_states(lc.from_wide([[text, "B"], [text, "B"]]), "state")
    return plot.patterns(lc.events.frequent(events, min_support=0.5))


PLOTS_OF_TEXT = {
    "legend": plot_label,
    "user_axes": lambda text: plot_label(text, ax=Figure().subplots()),
    "state_tick": lambda text: plot.transitions(lc.from_wide([[text, "B"]])),
    "group": lambda text: plot.index(from_letters("AB", "BA"), by=[text, "other"]),
    "id": lambda text: plot.index(
        lc.from_wide(pd.DataFrame({"id": [text], "t1": "A", "t2": "B"}), ["t1", "t2"], id="id")
    ),
    "time": lambda text: plot.index(
        lc.from_wide(pd.DataFrame({text: ["A"], "end": ["B"]}), [text, "end"])
    ),
    "channel_legend": lambda text: plot.channels(
        lc.Channels({"work": lc.from_wide([[text, "B"]]), "home": lc.from_wide([["X", "Y"]])})
    ),
    "graph_node": lambda text: plot.transition_graph(
        lc.markov.chain(lc.from_wide([[text, "B", text, text]]))
    ),
    "tree_condition": plot_tree_condition,
    "at_risk_table": plot_curves,
    "axis_title": lambda text: plot_curves("group", time=text),
    "pattern": plot_patterns,
}


@pytest.mark.parametrize("location", PLOTS_OF_TEXT)
def test_user_text_raises_until_a_font_is_installed(install_font, location):
    with pytest.raises(lc.InputError, match=r"ง \(U\+0E07\), น .*font\.family"):
        PLOTS_OF_TEXT[location](THAI)
    install_font("Test Thai", THAI)
    assert b"TestThai" in save_to_bytes(PLOTS_OF_TEXT[location](THAI), "pdf")


def test_last_resort_font_is_not_accepted_as_coverage():
    families = ["DejaVu Sans", "Last Resort High-Efficiency"]
    with matplotlib.rc_context({"font.family": families}), pytest.raises(lc.InputError, match="工"):
        plot_label(CHINESE)


def test_wide_characters_fit_in_the_figure(install_font):
    install_font("Test Han", CHINESE)
    labels = {code: f"{CHINESE * 7}{code}" for code in range(5)}
    figure = plot.index(lc.from_wide(simulate_careers(30, 8, 5), states=labels))
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().width < figure.bbox.width


def test_data_uri_needs_no_installed_font():
    seqs = lc.from_wide(pd.DataFrame({THAI: [THAI], "end": ["B"]}), [THAI, "end"])
    for uri in (
        render_data_uri(plot.transitions, seqs),
        render_panel_data_uri(lambda ax: plot.index(seqs, ax=ax)),
    ):
        assert THAI in base64.b64decode(uri.partition(",")[2]).decode()
