import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, namespace)
    links = re.findall(r"\]\(([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_matches_the_docstrings():
    pages = dict(runpy.run_path(ROOT / "scripts" / "make_reference.py")["build_pages"]())
    files = (ROOT / "docs" / "reference").iterdir()
    written = {file.name: file.read_text(encoding="utf-8") for file in files}
    assert written == pages, "Run scripts/make_reference.py."
