"""Apply a constructor's missing codes to the covariates."""

from dataclasses import replace

import pandas as pd

from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._parsing.missing import MissingCodes, format_missing_codes, is_negative_code
from lifecourse._parsing.table_metadata import TableAttrs, get_label_codes, set_label_codes
from lifecourse._sample.people import People


def mask_missing_covariates(
    people: People, missing: MissingCodes, source_attrs: TableAttrs
) -> tuple[People, list[str]]:
    """Replace the negative codes in `missing` by missing values; return the people and notes.

    A code such as 9 or "none" may be a valid value of a covariate, so it is kept. The covariates
    inherit the label codes in `source_attrs`, which `write_table` restores in Stata files.
    """
    label_codes = get_label_codes(source_attrs)
    covariates = people.covariates.copy(deep=False)
    covariates.attrs = {}
    set_label_codes(covariates, label_codes)
    negative_codes = [code for code in format_missing_codes(missing) if is_negative_code(code)]
    if not negative_codes:
        return replace(people, covariates=covariates), []

    notes = []
    for name, column in people.covariates.items():
        is_numeric = column.dtype.kind in "if"
        if is_numeric:
            is_code = column.isin([float(code) for code in negative_codes])
        elif column.dtype.kind == "O":
            code_by_label = label_codes.get(str(name), {})
            labels = [label for label, code in code_by_label.items() if code in negative_codes]
            is_code = column.isin([*negative_codes, *labels])
        else:
            continue
        if not is_code.any():
            continue
        matched_values = column[is_code].unique()
        formatted_values = format_values(sorted(matched_values))
        if is_numeric and len(other_negatives := column[~is_code & (column < 0)].unique()):
            notes.append(
                f"In {format_value(name)}, kept {formatted_values}, "
                f"since it also has {format_values(other_negatives)}."
            )
            continue
        covariates[name] = column.mask(is_code)
        if isinstance(column.dtype, pd.CategoricalDtype):
            covariates[name] = covariates[name].cat.remove_categories(matched_values)
        notes.append(
            f"In {format_value(name)}, read {formatted_values} as blank: "
            f"{format_count(is_code.sum(), 'row')}."
        )
    return replace(people, covariates=covariates), notes
