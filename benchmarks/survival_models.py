"""Survival curves and hazard models."""

import numpy as np
import pandas as pd
from harness import are_close, measure_time

from lifecourse import survival

TIMES = {"start": "start", "stop": "stop", "event": "event"}
TERMS = "age + pay + sex + region + relocated"
OUTCOME = "Surv(start, stop, event)"
R_ESTIMATES = "c(coef(fit), sqrt(diag(vcov(fit))))"


def simulate_episodes(person_count, per_year):
    """Two rows for each person, before and after a relocation, in `per_year` steps per year."""
    generator = np.random.default_rng(0)
    house = np.arange(person_count) // 10
    table = pd.DataFrame(
        {
            "id": np.arange(person_count),
            "house": house,
            "age": generator.normal(40, 10, person_count).round(1),
            "pay": generator.normal(size=person_count).round(3),
            "sex": generator.choice(["man", "woman"], person_count),
            "region": generator.choice(["east", "north", "west"], person_count),
            "w": generator.uniform(0.5, 2, person_count).round(2),
        }
    )
    frailty = generator.normal(0, 0.5, person_count)[house]
    risk = np.exp(0.02 * (table["age"] - 40) + 0.3 * (table["sex"] == "man") + frailty)
    entry, first_duration = generator.integers(1, 3 * per_year, (2, person_count))
    second_duration = np.ceil(per_year * generator.exponential(6 / risk))
    relocation_time = entry + first_duration
    max_duration = 10 * per_year
    first = table.assign(start=entry, stop=relocation_time, event=0, relocated=0)
    second = table.assign(
        start=relocation_time,
        stop=relocation_time + np.minimum(second_duration, max_duration),
        relocated=1,
    )
    second["event"] = (second_duration <= max_duration).astype(int)
    second["relocated"] = generator.integers(2, size=person_count)
    return pd.concat([first, second], ignore_index=True)


def get_estimates(model, rows=slice(None)):
    return model.table[["estimate", "std_error"]].iloc[rows].T


def compare_with_r(bench, table, jobs):
    """Each job is our call, the peer's name and expression, and the tolerance between them."""
    expressions = {f"job{index}": job[2] for index, job in enumerate(jobs.values())}
    peer_results = bench.time_r(
        table, {"prepare": "library(survival); library(lme4)"} | expressions
    )
    for key, (name, (work, peer, _, tolerance)) in zip(expressions, jobs.items(), strict=True):
        result, time = measure_time(work, 2)
        expected, peer_time = peer_results[key]
        bench.report_ratio(
            name, time, peer, peer_time, 2, equal=are_close(result, expected, tolerance)
        )


def benchmark_survival(bench):
    bench.print_heading("Event histories: 1,000,000 start-stop rows, by day")
    table = simulate_episodes(500_000, 365)
    jobs = {
        "Cox": (
            lambda: get_estimates(survival.cox(table, TERMS, **TIMES)),
            "coxph",
            f"fit <- coxph({OUTCOME} ~ {TERMS}, x); {R_ESTIMATES}",
            1e-6,
        ),
        "Cox with weights, strata and clusters": (
            lambda: get_estimates(
                survival.cox(
                    table,
                    "age + pay + sex + relocated",
                    strata="region",
                    weights="w",
                    cluster="house",
                    **TIMES,
                )
            ),
            "coxph",
            f"fit <- coxph({OUTCOME} ~ age + pay + sex + relocated + strata(region), x, "
            f"weights = w, cluster = house); {R_ESTIMATES}",
            1e-6,
        ),
        "Kaplan-Meier by group": (
            lambda: survival.kaplan_meier(table, by="region", **TIMES).table[["survival", "low"]].T,
            "survfit",
            f"fit <- survfit({OUTCOME} ~ region, x); with(fit, cbind(surv, lower)[n.event > 0, ])",
            1e-9,
        ),
        "Log-rank test, without late entry": (
            lambda: survival.log_rank(table, "region", stop="stop", event="event").statistic,
            "survdiff",
            "survdiff(Surv(stop, event) ~ region, x)$chisq",
            1e-6,
        ),
    }
    compare_with_r(bench, table, jobs)

    bench.print_heading("Event histories: 10,000 people, by year")
    years = simulate_episodes(10_000, 1)
    periods = survival.person_periods(survival.read_histories(years, **TIMES)).table
    single = periods[periods["start"] >= 2]
    mixed = {"baseline": "constant", "frailty": "house", **TIMES}
    jobs = {
        f"Discrete-time logit, {len(single):,} periods": (
            lambda: survival.discrete_time(single, "age + pay + sex", **TIMES).table["estimate"][
                :3
            ],
            "glm",
            "coef(glm(event ~ age + pay + sex + factor(stop), binomial, x))[2:4]",
            1e-6,
        ),
        "With a random intercept for 1,000 houses": (
            lambda: survival.discrete_time(single, "pay + sex", **mixed).table["estimate"],
            "glmer",
            "fit <- glmer(event ~ pay + sex + (1 | house), x, binomial, nAGQ = 9); "
            "c(fixef(fit)[c(2, 3, 1)], getME(fit, 'theta'))",
            1e-3,
        ),
        "Weibull, without late entry": (
            lambda: (
                survival.parametric(
                    single, "pay + sex", start=0, stop="stop", event="event"
                ).log_likelihood
            ),
            "survreg",
            "survreg(Surv(stop, event) ~ pay + sex, x)$loglik[2]",
            1e-6,
        ),
    }
    compare_with_r(bench, single, jobs)
