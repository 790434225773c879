"""The interface of a hazard model's likelihood, and its value at the maximum."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.cluster_df import ClusterDf
from lifecourse._sample.design import SampleDesign
from lifecourse._stats.optimize import maximize_likelihood
from lifecourse.survival._models.model_data import HazardModelData

FRAILTY_SD = "sd(frailty)"

_PREDICTION_COPY_COUNT = 7  # of a matrix with a row for each time of a predicted curve


@dataclass(frozen=True, eq=False)
class HazardIncrements:
    """The increments of a profile's cumulative hazard on a time grid, and their gradients.

    Attributes
    ----------
    baseline_variance, score_covariance
        Cox's baseline is not among the parameters. These are the variance that it adds to the
        cumulative hazard, and the covariance of the cumulative hazard with the score.
    """

    hazards: FloatArray
    gradients: FloatArray
    baseline_variance: FloatArray | float = 0.0
    score_covariance: FloatArray | float = 0.0


class HazardLikelihood(ABC):
    """A likelihood whose parameters are the coefficients, the intercepts, then ancillary ones.

    Attributes
    ----------
    title, family
        The name of the model, and that of the class of models in which it can be nested.
    ratio_column
        The name of the exponentiated coefficients in the table.
    has_small_sample_factor
        Whether the robust covariance is multiplied by G / (G − 1) for G independent units.
    is_smooth
        Whether the baseline is continuous in time.
    baseline_codes
        Each row's first intercept, or for Cox's model its stratum.
    time_columns
        The variables that are time itself, which a prediction fills in.
    """

    title: str
    family: str
    ratio_column = "hazard_ratio"
    has_small_sample_factor = False
    is_smooth = False
    is_stratified = False
    intercept_names: tuple[str, ...] = ()
    ancillary_names: tuple[str, ...] = ()
    time_columns: tuple[Hashable, ...] = ()

    def __init__(self, model_data: HazardModelData) -> None:
        self.model_data = model_data
        self.data = model_data.data
        self.x = model_data.x
        self.weights = self.data.scaled_weights
        self.column_count = self.x.shape[1]
        self.baseline_codes: IndexArray = np.zeros(len(self.x), np.intp)

    @property
    def parameter_names(self) -> list[str]:
        """The name of each parameter."""
        column_names = self.model_data.specification.column_names
        return [*column_names, *self.intercept_names, *self.ancillary_names]

    @property
    def intercept_slice(self) -> slice:
        """The indices of the intercepts among the parameters."""
        return slice(self.column_count, self.column_count + len(self.intercept_names))

    @property
    def inference_design(self) -> SampleDesign:
        """The design whose clusters determine the degrees of freedom."""
        return self.data.design

    @cached_property
    def cluster_df(self) -> ClusterDf | None:
        """The degrees of freedom between clusters, with rows weighted by their time at risk."""
        exposure = self.weights * (self.data.stop - self.data.start)
        return self.inference_design.compute_cluster_df(self.x, exposure)

    @property
    def small_sample_factor(self) -> float:
        """The factor G / (G − 1) for G clusters if the covariance includes it, and otherwise 1."""
        if self.cluster_df is None or not self.has_small_sample_factor:
            return 1.0
        return self.cluster_df.cluster_count / (self.cluster_df.cluster_count - 1)

    @abstractmethod
    def get_initial_parameters(self) -> FloatArray:
        """Return the starting point of the optimisation."""

    @abstractmethod
    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log-likelihood, its gradient and the information."""

    @abstractmethod
    def compute_unit_scores(self, parameters: FloatArray) -> FloatArray:
        """Return each independent unit's contribution to the gradient."""

    @abstractmethod
    def build_time_grid(
        self, begin: float, end: float, stratum: int, change_times: FloatArray
    ) -> FloatArray:
        """Return the times in (`begin`, `end`] at which a predicted curve is evaluated."""

    @abstractmethod
    def predict_increments(
        self, parameters: FloatArray, x: FloatArray, edges: FloatArray, stratum: int
    ) -> HazardIncrements:
        """Return the hazard between adjacent `edges`; `x` has a row for each interval."""

    def maximize(self) -> tuple[FloatArray, float, FloatArray]:
        """Return the estimates, and the log-likelihood and the information at them."""
        initial_parameters = self.get_initial_parameters()
        initial_evaluation = self.evaluate(initial_parameters)
        self._validate_identified(initial_evaluation[2])

        def evaluate_cached(parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
            if parameters is initial_parameters:
                return initial_evaluation
            return self.evaluate(parameters)

        return maximize_likelihood(evaluate_cached, initial_parameters, self.parameter_names)

    def to_original_units(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the parameters in the units of the data, and the Jacobian of that map."""
        jacobian = self.model_data.standardization.build_jacobian(
            len(parameters), slice(self.column_count), self.intercept_slice
        )
        return jacobian @ parameters, jacobian

    def format_sample(self) -> str:
        """Return the size of the sample, for a title."""
        return self.data.describe()

    def get_max_time(self, stratum: int) -> float:
        """Return the last time for which the model can predict."""
        return float(self.data.stop.max())

    def count_prediction_rows(self, time_count: int) -> int:
        """Return the matrix rows that the prediction of a curve with `time_count` times holds."""
        return _PREDICTION_COPY_COUNT * time_count

    def expand_periods(self) -> HazardLikelihood:
        """Return the same model on rows that have one intercept each, to compare it to another."""
        return self

    def count_expanded_rows(self) -> int:
        """Return the number of rows that `expand_periods` creates."""
        return 0

    def _validate_identified(self, information: FloatArray) -> None:
        """Raise for the first column that the baseline and the preceding columns determine."""
        slopes = slice(self.column_count)
        intercepts = self.intercept_slice
        intercept_information = np.maximum(np.diag(information)[intercepts], 1e-300)
        schur_complement = (
            information[slopes, slopes]
            - information[slopes, intercepts]
            / intercept_information
            @ information[intercepts, slopes]
        )
        tolerance = 1e-10 * self.weights[self.data.event].sum()
        for column in range(self.column_count):
            pivot_row = schur_complement[column]
            if pivot_row[column] < tolerance:
                raise InputError(
                    f"{format_value(self.parameter_names[column])} does not differ within the risk "
                    "sets, or follows from the terms before it: time or the strata determine it.",
                    hint="Remove it, or keep only its interaction with another term.",
                )
            schur_complement = schur_complement - np.outer(pivot_row, pivot_row) / pivot_row[column]


@dataclass(frozen=True, eq=False)
class HazardFit:
    """A likelihood at its maximum, on the standardised columns."""

    likelihood: HazardLikelihood
    parameters: FloatArray
    information: FloatArray
    covariance: FloatArray
