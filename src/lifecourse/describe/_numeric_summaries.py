"""Weighted means and quartiles of numeric variables, such as sequence indicators."""

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE, sum_by_code
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._by_group import concat_group_tables, get_group_rows

QUARTILE_NAMES = ["lowest", "lower_quartile", "median", "upper_quartile", "highest"]


def averages(
    seqs: Sequences, values: PerPerson | pd.DataFrame, *, by: PerPerson = None
) -> pd.DataFrame:
    """Compute the weighted mean, standard deviation and quartiles of numeric variables.

    Parameters
    ----------
    seqs
        The sequences, which provide the ids, weights and covariates.
    values
        A covariate's name, a Series by id, or a DataFrame by id such as `indicators(seqs)`.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.

    Returns
    -------
    DataFrame
        For each variable: the number of `people` with a value and of those without (`blank`); the
        `mean`, `std_dev` and `std_error`, as in `mean_time`; and the `lowest` value,
        `lower_quartile`, `median`, `upper_quartile` and `highest` value.

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_strings(["A-A-A", "A-B-B", "A-B-A"])
    >>> averages(seqs, lc.describe.indicators(seqs)["spells"])[["mean", "median"]]
              mean  median
    variable
    spells     2.0     2.0
    """
    validate_sequences(seqs)
    variables = (
        [column for _, column in values.items()] if isinstance(values, pd.DataFrame) else [values]
    )
    columns = [seqs.people.align(variable, "values") for variable in variables]
    arrays = [_to_float_array(column) for column in columns]
    names = ["value" if column.name is None else column.name for column in columns]
    index = pd.Index(names, name="variable")
    group_name, rows_by_label = get_group_rows(seqs.people, by)
    tables = {}
    for label, rows in rows_by_label.items():
        design = seqs.people.design.take(rows)
        tables[label] = pd.DataFrame([_summarize(design, array[rows]) for array in arrays], index)
    return concat_group_tables(group_name, tables)


def _to_float_array(column: pd.Series) -> FloatArray:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(
            t"{Argument('values', column.name)} does not hold numbers.",
            hint=t"For categories, use it as {Argument('by')}.",
        )
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def _summarize(design: SampleDesign, values: FloatArray) -> dict[str, float]:
    """Return one row of `averages`, given one value or NaN for each row of `design`."""
    is_missing = np.isnan(values)
    counts = {"people": design.count_people(~is_missing), "blank": design.count_people(is_missing)}
    valid_mask = ~is_missing & (design.weights > 0)
    if not valid_mask.any():
        return counts | dict.fromkeys(["mean", "std_dev", "std_error", *QUARTILE_NAMES], np.nan)
    design = design.take(valid_mask)
    unique_values, inverse_indices = np.unique(values[valid_mask], return_inverse=True)
    moments = compute_moments(design, inverse_indices, unique_values[:, None])
    weights = sum_by_code(inverse_indices, design.weights, len(unique_values))
    return {
        **counts,
        **{name: column[0] for name, column in moments.items()},
        **dict(zip(QUARTILE_NAMES, compute_quartiles(unique_values, weights), strict=True)),
    }


def compute_moments(
    design: SampleDesign, inverse_indices: IndexArray, values: FloatArray
) -> dict[str, FloatArray]:
    """Return the weighted mean, standard deviation and standard error of each column of `values`.

    Row i of `design` has the values `values[inverse_indices[i]]`. The standard error is the
    linearisation estimate. With fewer than 2 people, it and the standard deviation are NaN.
    """
    weights = sum_by_code(inverse_indices, design.weights, len(values))
    total_weight = weights.sum()
    mean = np.einsum("u,us->s", weights, values) / total_weight
    sample_size = design.get_sample_size()
    if sample_size <= 1:
        undefined = np.full_like(mean, np.nan)
        return {"mean": mean, "std_dev": undefined, "std_error": undefined}
    squared_weights = design.sum_squared_weights(inverse_indices, len(values))
    squared_deviations = (values - mean) ** 2
    variance_divisor = total_weight - squared_weights.sum() / total_weight  # n - 1 if unweighted
    variance = np.einsum("u,us->s", weights, squared_deviations) / variance_divisor
    squared_scores = np.einsum("u,us->s", squared_weights, squared_deviations)
    std_error = np.sqrt(squared_scores * sample_size / (sample_size - 1)) / total_weight
    return {"mean": mean, "std_dev": np.sqrt(variance), "std_error": std_error}


def compute_quartiles(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the quantiles in `QUARTILE_NAMES`, by inverting the weighted distribution function."""
    order = np.argsort(values, kind="stable")
    order = order[weights[order] > 0]
    cumulative_proportions = weights[order].cumsum() / weights.sum()
    indices = np.searchsorted(cumulative_proportions, np.array([0.25, 0.5, 0.75]) - TIE_TOLERANCE)
    return values[order[[0, *indices, -1]]]
