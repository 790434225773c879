"""The likelihood-ratio test of nested models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Document
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.numeric import build_indicator_matrix, invert_symmetric
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.survival._models.likelihood import FRAILTY_SD, HazardFit, HazardLikelihood
from lifecourse.survival._models.model_data import estimate_bytes
from lifecourse.survival._models.result import HazardModel, validate_hazard_model


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Result):
    """A likelihood-ratio test of two nested models.

    Attributes
    ----------
    statistic, df
        Twice the difference in log-likelihood, and the number of added parameters.
    p_value, design_effect
        The p-value, which allows for the factor by which sampling weights and clusters inflate
        the statistic; and that factor.
    """

    statistic: float
    df: int
    p_value: float
    design_effect: float

    def to_document(self) -> Document:
        """Return the test in one line."""
        effect_text = "" if self.design_effect == 1 else f", design effect {self.design_effect:.3g}"
        return Document(
            f"Likelihood-ratio test: chi-square {self.statistic:.4g} on {self.df} df{effect_text}, "
            f"p = {self.p_value:.3g}"
        )


def likelihood_ratio(one: HazardModel, other: HazardModel) -> LikelihoodRatio:
    """Test whether the larger of two nested models, fitted to the same rows, fits better.

    With sampling weights or clusters the statistic is not chi-square distributed, and the p-value
    uses Rao and Scott's (1984) second-order correction; with clusters, against F. For an added
    random intercept, whose variance is on the boundary under the null hypothesis, it is the mean
    of the p-values on df and df − 1. In R: `anova`, or survey's `regTermTest`; in Stata: `lrtest`.

    Parameters
    ----------
    one, other
        The two models, in either order.

    Returns
    -------
    LikelihoodRatio
        The statistic, its degrees of freedom, the p-value and the design effect.

    References
    ----------
    Rao, J. N. K. and Scott, A. J. (1984). On chi-squared tests for multiway contingency tables with
    proportions estimated from survey data. Annals of Statistics 12, 46-60.

    Lumley, T. and Scott, A. (2014). Tests for regression models fitted to survey data. Australian
    and New Zealand Journal of Statistics 56, 1-14.
    """
    validate_hazard_model("one", one)
    validate_hazard_model("other", other)
    reduced_model, full_model = sorted((one, other), key=lambda model: len(model.table))
    reduced, full = reduced_model._fit.likelihood, full_model._fit.likelihood
    _check_comparison_memory(reduced, full)
    expanded = reduced.expand_periods(), full.expand_periods()
    _validate_comparable(*expanded)
    embedding = _build_embedding(*expanded)
    df = len(full_model.table) - len(reduced_model.table)
    if not df:
        raise InputError("The two models are the same.", hint="Add a term to one of them.")

    statistic = max(0.0, 2 * (full_model.log_likelihood - reduced_model.log_likelihood))
    contrasts = np.linalg.svd(embedding)[0][:, embedding.shape[1] :]
    design_effects = _compute_design_effects(full_model._fit, contrasts)
    satterthwaite_factor = 1 + design_effects.var() / design_effects.mean() ** 2
    adjusted = statistic / (design_effects.mean() * satterthwaite_factor)
    p_value = _compute_p_value(full, contrasts, adjusted, df / satterthwaite_factor)
    if _adds_frailty(reduced, full):
        boundary_p_value = float(adjusted < 1e-8)  # with 0 df, the statistic is always 0
        if df > 1:
            boundary_df = (df - 1) / satterthwaite_factor
            boundary_p_value = _compute_p_value(full, contrasts, adjusted, boundary_df)
        p_value = (p_value + boundary_p_value) / 2
    return LikelihoodRatio(statistic, df, float(p_value), float(design_effects.mean()))


def _check_comparison_memory(reduced: HazardLikelihood, full: HazardLikelihood) -> None:
    """Check the memory of the person-periods, and of the regression that verifies the nesting."""
    expanded_row_count = full.count_expanded_rows()
    row_count = expanded_row_count or len(full.data)
    required_bytes = 0.0
    for likelihood, copy_count in ((reduced, 4), (full, 2)):
        if expanded_row_count:
            copy_count += 2 if FRAILTY_SD in likelihood.ancillary_names else 1
        required_bytes += estimate_bytes(row_count, copy_count * row_count, likelihood.column_count)
    check_memory(
        required_bytes,
        job=f"The comparison of the models on {row_count:,} rows",
        hint="Use the Wald tests in the larger model's .tests, or compare their .aic.",
    )


def _adds_frailty(reduced: HazardLikelihood, full: HazardLikelihood) -> bool:
    return FRAILTY_SD in full.ancillary_names and FRAILTY_SD not in reduced.ancillary_names


def _compute_p_value(
    likelihood: HazardLikelihood, contrasts: FloatArray, statistic: float, df: float
) -> float:
    """Refer `statistic` to chi-square; or with clusters, whose design effects are noisy, to F."""
    from scipy.special import chdtrc

    cluster_df = likelihood.cluster_df
    if cluster_df is None:
        return float(chdtrc(df, statistic))
    baseline_proportions = np.ones(len(contrasts) - likelihood.column_count)
    proportions = np.append(cluster_df.between_proportions, baseline_proportions)
    denominator_df = cluster_df.get_df(np.average(proportions, weights=(contrasts**2).sum(axis=1)))
    uncorrected = statistic * likelihood.small_sample_factor
    return float(cluster_df.compute_wald_p_value(uncorrected, df, denominator_df))


def _validate_comparable(reduced: HazardLikelihood, full: HazardLikelihood) -> None:
    is_exponential_submodel = reduced.is_smooth and full.is_smooth and not reduced.ancillary_names
    if reduced.family != full.family and not is_exponential_submodel:
        raise InputError(f"The {reduced.family} is not nested in the {full.family}.")
    if len(reduced.data) != len(full.data):
        raise InputError(
            f"The models use different rows: {reduced.data.describe()} against "
            f"{full.data.describe()}.",
            hint="Exclude the rows with a blank in any variable first, and fit both to the rest.",
        )
    if difference := _find_difference(reduced, full):
        raise InputError(
            f"The models have different {difference}.",
            hint="Fit both to the same table with the same options.",
        )


def _find_difference(reduced: HazardLikelihood, full: HazardLikelihood) -> str | None:
    """Return what differs between two samples of equal length, or None."""
    left, right = reduced.data, full.data
    if not (
        np.array_equal(left.start, right.start)
        and np.array_equal(left.stop, right.stop)
        and np.array_equal(left.event, right.event)
    ):
        return "rows"
    if left.weight_kind != right.weight_kind or not np.allclose(reduced.weights, full.weights):
        return "weights"
    is_robust = left.design.needs_robust_covariance
    if is_robust != right.design.needs_robust_covariance:
        return "clusters"
    unit_codes = left.design.get_unit_codes(), right.design.get_unit_codes()
    if is_robust and not _is_same_partition(*unit_codes):
        return "clusters"
    group_codes = reduced.model_data.groups.codes, full.model_data.groups.codes
    if not _is_same_partition(*group_codes) and not _adds_frailty(reduced, full):
        return "strata or groups"
    return None


def _is_same_partition(left_codes: IndexArray, right_codes: IndexArray) -> bool:
    return np.array_equal(pd.factorize(left_codes)[0], pd.factorize(right_codes)[0])


def _build_embedding(reduced: HazardLikelihood, full: HazardLikelihood) -> FloatArray:
    """Return the matrix that maps the reduced model's parameters to the full model's.

    Raises `InputError` if the models are not nested.
    """
    codes = full.baseline_codes
    indicators = build_indicator_matrix(codes)
    row_counts = np.bincount(codes)[:, None]
    reduced_means = indicators @ reduced.x / row_counts
    full_means = indicators @ full.x / row_counts
    reduced_centered = reduced.x - reduced_means[codes]
    full_centered = full.x - full_means[codes]
    slopes = np.linalg.lstsq(full_centered, reduced_centered)[0]
    max_residuals = np.abs(reduced_centered - full_centered @ slopes).max(axis=0)
    missing_names = [reduced.parameter_names[i] for i in np.flatnonzero(max_residuals > 1e-6)]
    missing_names += [name for name in reduced.ancillary_names if name not in full.ancillary_names]
    if len(reduced.intercept_names) > len(full.intercept_names):
        missing_names.append("an intercept for each period")
    if missing_names:
        raise InputError(
            f"The models are not nested: the larger one lacks {format_values(missing_names)}.",
            hint="Add it, or compare their .aic.",
        )
    embedding = np.zeros((len(full.parameter_names), len(reduced.parameter_names)))
    embedding[: full.column_count, : reduced.column_count] = slopes
    if full.intercept_names:
        embedding[full.column_count + codes, reduced.column_count + reduced.baseline_codes] = 1
        embedding[full.intercept_slice, : reduced.column_count] = (
            reduced_means - full_means @ slopes
        )
    if reduced.ancillary_names:
        embedding[-1, -1] = 1
    return embedding


def _compute_design_effects(fit: HazardFit, contrasts: FloatArray) -> FloatArray:
    """Return the ratios of robust to model-based variance in the space of `contrasts`."""
    if not fit.likelihood.data.design.needs_robust_covariance:
        return np.ones(1)
    model_covariance = contrasts.T @ invert_symmetric(fit.information) @ contrasts
    ratios = invert_symmetric(model_covariance) @ contrasts.T @ fit.covariance @ contrasts
    effects = np.asarray(np.linalg.eigvals(ratios).real, float)
    effects = effects[effects > 1e-6]  # an infinite estimate has no variance to compare
    return effects if len(effects) else np.ones(1)
