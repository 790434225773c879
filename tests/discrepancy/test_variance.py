import copy

from lifecourse.discrepancy import Estimate


def test_estimate_is_a_float_that_renders_its_precision():
    estimate = Estimate(1.5, 0.01234)
    assert isinstance(estimate, float)
    assert (estimate * 2, str(estimate), f"{estimate:.2f}") == (3.0, "1.5", "1.50")
    assert repr(estimate) == "1.5 (estimated; standard error 0.012)"
    assert repr(estimate) in estimate._repr_html_()
    assert repr(copy.deepcopy(estimate)) == repr(estimate)


def test_exact_estimate_has_zero_standard_error():
    estimate = Estimate(1.5)
    assert (estimate.exact, estimate.std_error, repr(estimate)) == (True, 0, "1.5 (exact)")
