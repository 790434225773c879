"""The report's selection of columns, headings and digits from the tables of results."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse import cluster, discrepancy
from lifecourse._core.document import Table

MISSING_TEXT = "–"
QUALITY_HEADINGS = {
    "silhouette": "Silhouette",
    "point_biserial": "Point-biserial",
    "hubert_gamma": "Gamma",
    "hubert_c": "C",
    "calinski_harabasz": "CH",
    "r2": "R²",
}


def build_quality_table(solutions: cluster.Solutions) -> Table:
    """Return the quality indices by number of types and, for CLARA, the samples' agreement."""
    frame = solutions.quality.table[list(QUALITY_HEADINGS)]
    if solutions.agreement is not None and not solutions.quality.exact:
        frame = frame.assign(agreement=solutions.agreement["mean"])
    formats = {"calinski_harabasz": ",.0f", "agreement": ".2f"}
    return _build_table("quality", frame, ",.3f", formats)


def build_agreement_table(robustness: cluster.Robustness) -> Table:
    """Return the adjusted Rand index of the typology under each perturbation."""
    table = robustness.table
    frame = pd.DataFrame(
        {
            "Runs": table["runs"].astype(int),
            "Mean": table["mean"],
            "Lowest": table["lowest"].astype(object).where(table["runs"] > 1, ""),
        }
    )
    return _build_table("agreement", frame.rename(str.capitalize).rename_axis("Change"), ".2f", {})


def build_stability_table(robustness: cluster.Robustness) -> Table:
    """Return the Jaccard index of each type in the bootstrap samples."""
    headings = {"jaccard": "Overlap", "recovered": "Recovered", "dissolved": "Dissolved"}
    frame = robustness.types[list(headings)].rename(columns=headings).rename_axis("Type")
    return _build_table("stability", frame, ".0%", {"Overlap": ".2f"})


def build_multifactor_table(multifactor: discrepancy.Multifactor) -> Table:
    """Return the test of each term, and in the last row of all terms."""
    headings = {"r2": "Explained", "f": "Pseudo-F", "p_value": "p"}
    frame = multifactor.table[list(headings)].rename(columns=headings)
    frame = frame.set_axis([*frame.index[:-1], "All together"])
    return _build_table("multifactor", frame, ",.2f", {"Explained": ".1%", "p": ".3f"})


def _build_table(
    name: str, frame: pd.DataFrame, float_format: str, column_formats: Mapping[Any, str]
) -> Table:
    return Table(
        name,
        frame.mask(frame.isin([np.inf, -np.inf])),
        float_format=float_format,
        column_formats=column_formats,
        missing_text=MISSING_TEXT,
    )
