"""A normal random intercept for person-periods, by adaptive Gauss-Hermite quadrature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import invert_symmetric, sum_rows_by_code
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.design import SampleDesign
from lifecourse._stats.optimize import maximize_likelihood
from lifecourse.survival._models.likelihood import FRAILTY_SD, HazardIncrements, HazardLikelihood
from lifecourse.survival._models.period_kernels import QuadratureRule, TrialModel
from lifecourse.survival._models.period_likelihood import PeriodLikelihood

_NODE_COUNTS = (9, 19, 39, 79, 159, 239)
_MIN_RELIABLE_NODE_COUNT = 39  # with fewer nodes, quadrature error can make the optimiser fail
# The change in the estimates that more nodes may cause, in squared standard errors.
_QUADRATURE_TOLERANCE = 1e-8
_FINAL_QUADRATURE_TOLERANCE = 1e-4
_MIN_SD = 1e-5  # a smaller estimate is reported as 0
_INITIAL_SD = 0.5
_SCORES_PER_BLOCK = 250_000
_MAX_MODE_ITERATIONS = 100
_MODE_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class _MarginalLikelihood:
    """The log-likelihood, each group's weighted score, and the information."""

    log_likelihood: float
    scores: FloatArray
    information: FloatArray


class RandomInterceptLikelihood(HazardLikelihood):
    """The likelihood Π ∫ f(rows | sd · z) φ(z) dz over the groups; its last parameter is sd.

    Each integral's nodes are centred on the group's conditional mode of z and scaled by the
    curvature there (Liu and Pierce 1994). The information is that of the complete data minus the
    variance of their score (Louis 1982).
    """

    ancillary_names = (FRAILTY_SD,)
    has_small_sample_factor = True

    def __init__(self, fixed_likelihood: PeriodLikelihood) -> None:
        super().__init__(fixed_likelihood.model_data)
        groups = self.model_data.groups
        if len(groups.labels) < 2:
            raise InputError(
                t"{Argument('frailty', groups.name)} has only one value.", hint="Omit it."
            )
        self.fixed_likelihood = fixed_likelihood
        self.data = fixed_likelihood.data
        self.baseline_codes = fixed_likelihood.baseline_codes
        self.intercept_names = fixed_likelihood.intercept_names
        self.time_columns = fixed_likelihood.time_columns
        self.family = fixed_likelihood.family
        self.ratio_column = fixed_likelihood.ratio_column
        self.group_codes = groups.codes
        self.group_count = len(groups.labels)
        self.title = (
            f"{fixed_likelihood.title} with a random intercept by {groups.name} "
            f"({self.group_count:,})"
        )
        self.group_unit_codes = self._get_group_unit_codes()
        self.group_weights = self._compute_group_weights()
        relative_weights = self.weights / self.group_weights[self.group_codes]
        trials = fixed_likelihood.trials._replace(
            weights=relative_weights, group_codes=self.group_codes
        )
        self.trials = trials.take(np.argsort(self.group_codes, kind="stable"))
        self.node_count = _NODE_COUNTS[0]
        self.modes = np.zeros(self.group_count)  # the last solution starts the next search

    def _get_group_unit_codes(self) -> IndexArray:
        """Return each group's independent unit: its cluster, or else itself."""
        unit_codes = np.arange(self.group_count)
        cluster_codes = self.data.design.cluster_codes
        if cluster_codes is None:
            return unit_codes
        unit_codes[self.group_codes] = cluster_codes
        if (is_crossed := unit_codes[self.group_codes] != cluster_codes).any():
            raise InputError(
                t"Each group of {Argument('frailty', self.model_data.groups.name)} must lie within "
                t"one cluster, but that of {self.data.format_rows(is_crossed)} does not.",
                hint="Use larger clusters.",
            )
        return unit_codes

    def _compute_group_weights(self) -> FloatArray:
        """Return the mean sampling weight of each group's people, whatever their time at risk."""
        if not self.data.design.has_sampling_weights:
            return np.ones(self.group_count)
        member_codes = pd.factorize(self.data.person_codes * self.group_count + self.group_codes)[0]
        lengths = self.data.stop - self.data.start
        proportions = lengths / np.bincount(member_codes, lengths)[member_codes]
        weight_sums = np.bincount(self.group_codes, proportions * self.weights, self.group_count)
        member_counts = np.bincount(self.group_codes, proportions, self.group_count)
        return np.asarray(weight_sums / member_counts)

    @property
    def inference_design(self) -> SampleDesign:
        """For a robust covariance the groups are the clusters, unless there are larger ones."""
        design = self.data.design
        if not design.needs_robust_covariance:
            return design
        return design.with_clusters(self.group_unit_codes[self.group_codes])

    def format_sample(self) -> str:
        """Return the size of the sample in periods."""
        return self.fixed_likelihood.format_sample()

    def count_expanded_rows(self) -> int:
        """Return the number of person-periods, without frequencies."""
        return self.fixed_likelihood.count_expanded_rows()

    def expand_periods(self) -> RandomInterceptLikelihood:
        """Return the same model with a row for each period."""
        return RandomInterceptLikelihood(self.fixed_likelihood.expand_periods())

    def get_initial_parameters(self) -> FloatArray:
        """Return the estimates without group effects, and a moderate sd."""
        return np.append(self.fixed_likelihood.maximize()[0], _INITIAL_SD)

    def maximize(self) -> tuple[FloatArray, float, FloatArray]:
        """Fit with an increasing number of nodes, until the estimates no longer change."""
        parameters = self.get_initial_parameters()
        for node_count in _NODE_COUNTS:
            self.node_count = node_count
            if node_count > _NODE_COUNTS[0]:
                log_likelihood, gradient, information = self.evaluate(parameters)
                is_final = node_count == _NODE_COUNTS[-1]
                tolerance = _FINAL_QUADRATURE_TOLERANCE if is_final else _QUADRATURE_TOLERANCE
                if abs(gradient @ invert_symmetric(information) @ gradient) < tolerance:
                    if abs(parameters[-1]) <= _MIN_SD:
                        parameters[-1] = np.copysign(0.0, parameters[-1])
                    return parameters, log_likelihood, information
            try:
                parameters = maximize_likelihood(
                    self.evaluate, parameters, self.parameter_names, relative_error=1e-4
                )[0]
            except InputError:
                if node_count >= _MIN_RELIABLE_NODE_COUNT:
                    break
        raise InputError(
            f"The model did not converge: the estimate of {FRAILTY_SD!r} still changes, as it does "
            "when the groups alone determine the event.",
            hint=t"Omit {Argument('frailty')}, and use {Argument('cluster')}.",
        )

    def _build_trial_model(self, parameters: FloatArray) -> TrialModel:
        link_code = self.fixed_likelihood.link.observed_code
        return TrialModel.from_parameters(self.trials, link_code, parameters[:-1])

    def _find_modes(self, model: TrialModel, sd: float) -> tuple[FloatArray, FloatArray]:
        """Return each group's conditional mode of z, and its conditional standard deviation."""
        modes = self.modes.copy()
        max_step = 1 / max(abs(sd), 1e-3)  # longer Newton steps can diverge
        for _ in range(_MAX_MODE_ITERATIONS):
            _, slopes, curvatures = model.sum_by_group(sd * modes[:, None])[..., 0]
            precisions = 1 + sd**2 * curvatures
            step = (sd * slopes - modes) / precisions
            modes += np.clip(step, -max_step, max_step)
            if np.abs(step).max() < _MODE_TOLERANCE:
                self.modes = modes
                break
        return modes, precisions**-0.5

    def _integrate(self, parameters: FloatArray) -> _MarginalLikelihood:
        from scipy.special import roots_hermitenorm

        model = self._build_trial_model(parameters)
        sd = parameters[-1]
        parameter_count = len(parameters)
        modes, scales = self._find_modes(model, sd)
        nodes, node_weights = roots_hermitenorm(self.node_count)
        log_node_weights = np.log(node_weights / node_weights.sum()) + nodes**2 / 2
        log_likelihood = 0.0
        mean_scores = np.empty((self.group_count, parameter_count))
        information = np.zeros((parameter_count, parameter_count))
        block_size = _SCORES_PER_BLOCK / (self.node_count * parameter_count)
        for groups in split_range(self.group_count, block_size):
            rows = slice(*self.trials.group_codes.searchsorted([groups.start, groups.stop]))
            block = model.take(rows, groups.start)
            weights = self.group_weights[groups, None]
            z = modes[groups, None] + np.outer(scales[groups], nodes)
            log_terms = block.sum_by_group(sd * z)[0] + log_node_weights - z**2 / 2
            log_maxima = log_terms.max(axis=1, keepdims=True)
            terms = np.exp(log_terms - log_maxima)
            totals = terms.sum(axis=1, keepdims=True)
            log_likelihood += (weights * (log_maxima + np.log(totals * scales[groups, None]))).sum()

            posterior = terms / totals
            rule = QuadratureRule(z, weights * posterior)
            scores, complete_information = block.compute_derivatives(sd, rule)
            mean_scores[groups] = np.einsum("gp,gpk->gk", posterior, scores)
            scores -= mean_scores[groups, None]
            scores *= np.sqrt(rule.weights)[..., None]
            deviations = scores.reshape(-1, parameter_count)
            information += complete_information - deviations.T @ deviations
        mean_scores *= self.group_weights[:, None]
        return _MarginalLikelihood(float(log_likelihood), mean_scores, information)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the marginal log-likelihood, its gradient and the observed information."""
        with np.errstate(all="ignore"):  # the optimiser halves a step that overflows
            marginal = self._integrate(parameters)
        is_finite = np.isfinite(marginal.information).all()
        log_likelihood = marginal.log_likelihood if is_finite else -np.inf
        return log_likelihood, marginal.scores.sum(axis=0), marginal.information

    def compute_unit_scores(self, parameters: FloatArray) -> FloatArray:
        """Return each group's or cluster's contribution to the gradient."""
        return sum_rows_by_code(self._integrate(parameters).scores, self.group_unit_codes)

    def to_original_units(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Also take the absolute value of sd, in which the likelihood is symmetric."""
        jacobian = super().to_original_units(parameters)[1]
        jacobian[-1, -1] = np.copysign(1, parameters[-1])
        return jacobian @ parameters, jacobian

    def compute_group_effects(self, parameters: FloatArray) -> pd.Series:
        """Return the conditional mode of each group's intercept. In R: `ranef`."""
        sd = parameters[-1]
        modes = self._find_modes(self._build_trial_model(parameters), sd)[0]
        groups = self.model_data.groups
        index = pd.Index(groups.labels, name=groups.name, tupleize_cols=False)
        return pd.Series(sd * modes, index, name="effect")

    def build_time_grid(
        self, begin: float, end: float, stratum: int, change_times: FloatArray
    ) -> FloatArray:
        """Return the periods that have an intercept."""
        return self.fixed_likelihood.build_time_grid(begin, end, stratum, change_times)

    def predict_increments(
        self, parameters: FloatArray, x: FloatArray, edges: FloatArray, stratum: int
    ) -> HazardIncrements:
        """Return the hazards conditional on a group effect of 0."""
        increments = self.fixed_likelihood.predict_increments(parameters[:-1], x, edges, stratum)
        return HazardIncrements(increments.hazards, np.pad(increments.gradients, ((0, 0), (0, 1))))
