import pandas as pd
import pytest

from tests.reference import load_reference


@pytest.fixture(scope="session")
def r_results():
    return load_reference("survival")


@pytest.fixture(scope="session")
def rows(r_results):
    """240 people in 40 households, with ties, late entry and the time-varying `moved`."""
    return pd.DataFrame(r_results["rows"])


@pytest.fixture(scope="session")
def people(r_results):
    return pd.DataFrame(r_results["people"])
