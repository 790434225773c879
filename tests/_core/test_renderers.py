from html.parser import HTMLParser

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Exclusion, Preformatted, Table
from lifecourse._core.renderers import render_html, render_text


def test_text_layout():
    frame = pd.DataFrame(
        {"name": ["a", "long", "c"], "count": [1, 20, 3], "x": [0.5, np.nan, 1], "p": 0.12345}
    )
    table = Table("table", frame, caption="Rows", float_format=".1f", column_formats={"p": ".3f"})
    document = Document(
        "Title",
        [table, "", Table("more", frame, max_rows=1, max_columns=2, show_index=False), "End"],
        facts={"Weights": "none"},
        exclusions=[Exclusion(0, "never shown"), Exclusion(2, "with a missing group")],
    )
    assert [" ".join(line.split()) for line in render_text(document).splitlines()] == [
        *["Title", "Weights none", "Note Left out 2 rows with a missing group.", ""],
        *["Rows", "name count x p", "0 a 1 0.5 0.123", "1 long 20 0.123", "2 c 3 1.0 0.123", ""],
        *["name count", "a 1", "... and 2 more rows and 2 more columns in .more", "", "End"],
    ]


def test_html_escapes_text_in_every_position():
    markup = "<script>x</script>"
    index = pd.MultiIndex.from_tuples([(markup, markup)], names=[markup, "level"])
    frame = pd.DataFrame([[markup]], index, pd.Index([markup], name=markup))
    document = Document(
        markup,
        [Table("table", frame, caption=markup), markup, Preformatted([markup])],
        facts={markup: markup},
        notes=[markup],
    )
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(render_html(document))
    assert "script" not in tags
    assert "".join(texts).count(markup) == 13


def test_long_text_is_not_truncated():
    document = Document("Title", [Table("table", pd.DataFrame({"pattern": ["x" * 200]}))])
    assert "x" * 200 in render_text(document)
    assert "x" * 200 in render_html(document)
