"""A column that varies within a person is dropped, and later requests for it name that cause."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc

ROWS = np.arange(60)
TABLE = pd.DataFrame(
    {
        "id": 100 + ROWS // 2,
        "time": ROWS % 2 + 1,
        "state": np.where(ROWS % 3 == 0, "A", "B"),
        "region": np.where(ROWS // 2 % 2 == 0, "north", "south"),
        "parity": np.where(ROWS == 15, 0, ROWS // 2 % 3),  # varies only for id 107
    }
)
CAUSE = "='parity' varies within a person: the rows of id 107 have different values. Give"


def read_long():
    return lc.from_long(TABLE, id="id", time="time", state="state")


def read_spells(**options):
    return lc.from_spells(TABLE, id="id", start="time", end="time", state="state", **options)


def read_events(**options):
    return lc.events.from_table(TABLE, id="id", time="time", event="state", **options)


@pytest.mark.parametrize("read", [read_long, read_spells, read_events])
@pytest.mark.parametrize("by", ["parity", ["parity"], ["region", "parity"]])
def test_grouping_by_varying_column_names_the_cause(read, by):
    with pytest.raises(lc.InputError, match=f"by{CAUSE}"):
        read().people.group_by(by)


@pytest.mark.parametrize(
    ("parameter", "call"),
    [
        ("by", lambda seqs: lc.describe.mean_time(seqs, by="parity")),
        ("by", lambda seqs: lc.describe.mean_time(seqs[:12].recode({"A": "C"}), by="parity")),
        ("weights", lambda seqs: seqs.with_weights("parity")),
        ("outcome", lambda seqs: lc.regression.linear(seqs, "parity", "region")),
        ("outcome", lambda seqs: lc.regression.logit(seqs, "parity", "region")),
        ("terms", lambda seqs: lc.regression.logit(seqs, "region", "parity")),
        ("terms", lambda seqs: lc.regression.logit(seqs, "region", ["parity"])),
    ],
)
def test_method_names_the_cause(parameter, call):
    with pytest.raises(lc.InputError, match=parameter + CAUSE):
        call(read_long())


@pytest.mark.parametrize("read", [read_spells, read_events])
@pytest.mark.parametrize("parameter", ["origin", "until"])
def test_varying_time_bound_names_the_cause(read, parameter):
    with pytest.raises(lc.InputError, match=parameter + CAUSE):
        read(**{parameter: "parity"})


def test_name_is_matched_in_any_letter_case():
    with pytest.raises(lc.InputError, match="by='Parity' varies within a person"):
        read_long().people.validate_not_varying("Parity", "by")


def test_unknown_name_is_still_not_a_covariate():
    with pytest.raises(lc.InputError, match="by='regoin' is not a covariate. Did you mean"):
        read_long().people.group_by("regoin")


def test_covariate_added_later_takes_precedence():
    first_values = TABLE.groupby("id")["parity"].first()
    people = read_long().with_covariates({"parity": first_values}).people
    people.validate_not_varying("parity", "by")
    assert people.align("parity", "by").tolist() == first_values.tolist()
