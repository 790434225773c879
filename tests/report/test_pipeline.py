from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from tests.cli.helpers import WIDE, run_command
from tests.helpers import simulate_careers
from tests.reference import assert_close
from tests.report.helpers import override_spec_defaults, run_page_script

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.LifecourseWarning")


def read_report():
    page = Path("lifecourse-report/report.html").read_text(encoding="utf-8")
    return page, pd.read_csv("lifecourse-report/clusters.csv")["cluster"].tolist()


@pytest.fixture
def seqs():
    sequences = lc.from_wide(simulate_careers(200, 8))
    return sequences.with_covariates({"g": np.arange(200) % 3, "born": np.arange(200) % 20})


@pytest.mark.parametrize("sample_size", [1500, 50])
def test_script_repeats_the_report(sample_size, monkeypatch):
    override_spec_defaults(monkeypatch, robustness_sample_size=sample_size)
    table = lc.datasets.mvad()[:120]
    table.assign(score=np.sin(table["id"])).to_csv("panel.csv", index=False, sep=";", decimal=",")
    run_command(f"report panel.csv {WIDE} --weights weight --by male --by score --clusters 3")
    page, clusters = read_report()
    variables = run_page_script(page)
    anova = variables["anova_1"]
    assert clusters == variables["types"].labels.tolist()
    assert f"pseudo-F {anova.f:.2f}, p = {anova.p_value:.3f}" in page
    assert ("random sample of 50 people" in page) == (sample_size == 50)


def test_report_uses_samples_if_the_matrix_exceeds_the_memory_limit(capsys, monkeypatch):
    override_spec_defaults(monkeypatch, test_sample_size=500, max_logit_rows=1000)
    table = pd.DataFrame(simulate_careers(2300, 16, stay_probability=0.6)).add_prefix("t")
    table.assign(g=table["t0"] % 2, x=np.sin(table.index)).to_csv("big.csv", index=False)
    run_command(
        "report big.csv --columns t0:t15 --by g --by x --clusters 3 --no-checks --memory 10MB"
    )
    page, clusters = read_report()
    assert "found by CLARA" in capsys.readouterr().err
    for text in ("indices are estimates", "sampled pairs", "sample of 500", "sample of 1,000"):
        assert text in page
    assert clusters == run_page_script(page)["types"].labels.tolist()


@pytest.mark.parametrize("missing_value", [None, "NA"])
def test_large_study_samples_complete_cases_for_its_multifactor_test(
    missing_value, seqs, monkeypatch
):
    override_spec_defaults(monkeypatch, max_exact_test_people=100, test_sample_size=50)
    seqs = seqs.with_covariates({"x": ["yes", "no"] * 20 + [missing_value] * 160})
    actual = lc.report.study(seqs, by=["g", "x"], k=2, checks=False)
    expected = lc.discrepancy.multifactor(actual.distances, ["g", "x"], permutations=0)
    assert_close(actual.multifactor.table["r2"], expected.table["r2"])
    page = actual.to_html()
    assert page.count("40 people, drawn from those with no blank") == 2
    assert run_page_script(page, seqs=seqs)["multifactor"].table.equals(actual.multifactor.table)


def test_continuous_covariate_is_tested_as_a_trend(seqs):
    study = lc.report.study(seqs, by="born", k=2, checks=False)
    assert not study.anovas
    assert study.multifactor.table["df"]["born"] == 1


def test_by_must_name_covariates(seqs):
    with pytest.raises(lc.InputError, match="by must name covariates"):
        lc.report.study(seqs, by=seqs.covariates["born"])


def test_pipeline_and_methods_text_read_the_same_specification(seqs, monkeypatch):
    override_spec_defaults(
        monkeypatch, max_default_k=3, bootstrap_count=4, permutation_count=49, tree_alpha=0.1
    )
    study = lc.report.study(seqs, by="g")
    assert list(study.solutions.typologies) == [2, 3]
    assert len(study.anovas["g"].permuted) == 49
    page = study.to_html()
    for text in ("2 to 3 clusters", "4 bootstrap", "49 permutations", "10% level", "alpha=0.1"):
        assert text in page


def test_write_validates_its_paths_before_rendering(seqs, monkeypatch):
    lc.write_table(lc.costs.constant(seqs).substitution, "clusters.csv")
    study = lc.report.study(seqs, costs="clusters.csv", k=2, checks=False)
    monkeypatch.setattr(lc.report.Study, "to_html", None)
    with pytest.raises(lc.InputError, match="not a directory"):
        study.write("clusters.csv")
    with pytest.raises(lc.InputError, match="would replace the input"):
        study.write(".")
