"""Survival estimators by their definitions, with an explicit risk set at each event time."""

import numpy as np


def iterate_risk_sets(table):
    """Yield each event time, with the masks of the rows at risk and of those with the event."""
    for time in sorted(set(table["stop"][table["event"] == 1])):
        at_risk = (table["start"] < time) & (time <= table["stop"])
        has_event = at_risk & (table["stop"] == time) & table["event"]
        yield time, at_risk.to_numpy(), has_event.to_numpy()


def compute_kaplan_meier(table, weights):
    hazards = [
        weights[has_event].sum() / weights[at_risk].sum()
        for _, at_risk, has_event in iterate_risk_sets(table)
    ]
    return np.cumprod(1 - np.array(hazards))


def compute_log_rank(table, in_group, power):
    """Return the score of the rows `in_group` and its variance, with the weight n ** `power`."""
    score = variance = 0
    for _, at_risk, has_event in iterate_risk_sets(table):
        n, d = at_risk.sum(), has_event.sum()
        proportion = in_group[at_risk].mean()
        score += n**power * (in_group[has_event].sum() - d * proportion)
        if n > 1:
            variance += n ** (2 * power) * d * proportion * (1 - proportion) * (n - d) / (n - 1)
    return score, variance


def compute_efron_log_likelihood(table, predictor):
    log_likelihood = 0
    risks = np.exp(predictor)
    for _, at_risk, has_event in iterate_risk_sets(table):
        for rank in range(has_event.sum()):
            fraction = rank / has_event.sum()
            log_likelihood -= np.log(risks[at_risk].sum() - fraction * risks[has_event].sum())
        log_likelihood += predictor[has_event].sum()
    return log_likelihood


def compute_jackknife_errors(estimator, weights, unit_codes, step=1e-5):
    """Return the infinitesimal jackknife's errors, by central differences in each unit's weight."""
    differences = [
        estimator(weights * (1 + step * (unit_codes == unit)))
        - estimator(weights * (1 - step * (unit_codes == unit)))
        for unit in np.unique(unit_codes)
    ]
    return np.linalg.norm(differences, axis=0) / (2 * step)


def compute_marginal_log_likelihood(periods, predictor, sd, house_weights):
    """Integrate the random intercept of a logit out by the trapezoidal rule on a fine grid."""
    z = np.linspace(-9, 9, 4001)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    log_likelihood = 0
    for house, weight in house_weights.items():
        rows = (periods["house"] == house).to_numpy()
        hazards = 1 / (1 + np.exp(-predictor[rows, None] - sd * z))
        likelihoods = np.where(periods["event"].to_numpy()[rows, None], hazards, 1 - hazards)
        likelihoods = likelihoods ** (periods["w"].to_numpy()[rows, None] / weight)
        log_likelihood += weight * np.log(np.trapezoid(likelihoods.prod(axis=0) * density, z))
    return log_likelihood


def compute_time_to_letter(text, letter):
    """Return start, stop and event for a sequence whose positions count from 1, or None."""
    start = len(text) - len(text.lstrip("."))
    observed = text[start:].split(".")[0]
    if len(observed) < 2 or observed[0] == letter:
        return None
    step_count = observed.index(letter) if letter in observed else len(observed) - 1
    return start + 1, start + 1 + step_count, int(letter in observed)
