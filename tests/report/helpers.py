import base64
import html
import re

from lifecourse.report._specification import StudySpec


def override_spec_defaults(monkeypatch, **defaults):
    """Lower thresholds that no option sets, so that small data take the path of large data."""
    for name, value in defaults.items():
        assert name in StudySpec.__init__.__kwdefaults__
        monkeypatch.setitem(StudySpec.__init__.__kwdefaults__, name, value)


def run_page_script(page, **variables):
    """Execute the Python lines that `page` displays, and return their variables."""
    exec(html.unescape(re.search("<pre><code>(.*)</code></pre>", page, re.DOTALL)[1]), variables)
    return variables


def decode_page(page):
    """Return `page` unescaped, with the source of each embedded SVG in place of its data URI."""
    return html.unescape(
        re.sub(
            r"data:image/svg\+xml;base64,([\w+/=]+)",
            lambda match: base64.b64decode(match[1]).decode(),
            page,
        )
    )
