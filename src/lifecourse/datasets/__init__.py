"""Example data, as distributed with the R package TraMineR.

The files are under the GNU GPL, version 2 or later, unlike the rest of lifecourse. Their
sources are in each function's help and in `files/NOTICE.md`.
"""

from importlib import resources

import pandas as pd

__all__ = ["actcal", "actcal_events", "biofam", "mvad"]


def mvad() -> pd.DataFrame:
    """School to work in Northern Ireland: 712 young people by month, July 1993 to June 1999.

    The columns "Jul.93:Jun.99" hold employment, FE (further education), HE (higher education),
    joblessness, school or training. The others are `id`, `weight` and twelve yes-or-no covariates.

    Source: McVicar and Anyadike-Danes (2002), via TraMineR. Licence: GPL-2.0-or-later.

    Returns
    -------
    pandas.DataFrame
        One row for each person, for `from_wide`.

    References
    ----------
    McVicar and Anyadike-Danes (2002), Journal of the Royal Statistical Society A, 165(2), 317-334.
    """
    return _read_dataset("mvad")


def biofam() -> pd.DataFrame:
    """Family life in Switzerland: 2,000 people by year of age, 15 to 30.

    The columns "a15:a30" hold 0 with parents, 1 left home, 2 married, 3 left and married,
    4 child, 5 left with a child, 6 left and married with a child, or 7 divorced. The weights
    `wp00tbgs` and `wp00tbgp` belong to the full survey and serve only as an illustration.

    Source: the Swiss Household Panel's biographical survey of 2002, prepared by Müller, Studer and
    Ritschard (2007), via TraMineR. Licence: GPL-2.0-or-later.

    Returns
    -------
    pandas.DataFrame
        One row for each person, for `from_wide`.
    """
    return _read_dataset("biofam")


def actcal() -> pd.DataFrame:
    """Working hours in Switzerland: 2,000 people by month in the year 2000.

    The columns "jan00:dec00" hold A (over 37 hours), B (19 to 36), C (1 to 18) or D (no work).

    Source: the Swiss Household Panel, via TraMineR. Licence: GPL-2.0-or-later.

    Returns
    -------
    pandas.DataFrame
        One row for each person, for `from_wide`.
    """
    return _read_dataset("actcal")


def actcal_events() -> pd.DataFrame:
    """`actcal` as 2,954 events, with the columns `id`, `time` (months from 0) and `event`.

    Source: the Swiss Household Panel, via TraMineR's `actcal.tse`. Licence: GPL-2.0-or-later.

    Returns
    -------
    pandas.DataFrame
        One row for each event, for `events.from_table`.
    """
    return _read_dataset("actcal_events")


def _read_dataset(name: str) -> pd.DataFrame:
    with (resources.files(__name__) / "files" / f"{name}.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip", keep_default_na=False, na_values=[""])
