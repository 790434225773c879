import pytest

import lifecourse as lc


@pytest.fixture(autouse=True)
def panel(tmp_path, monkeypatch):
    """Run each test in a directory that holds only panel.csv."""
    monkeypatch.chdir(tmp_path)
    table = lc.datasets.mvad()[:120]
    table.to_csv("panel.csv", index=False)
    return table
