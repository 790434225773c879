"""Survival and mobility trees."""

import inputs
import numpy as np
import pandas as pd
from harness import THREADS, are_close, measure_time

import lifecourse as lc

PREDICTORS = "sex + cohort + income + score + region + schooling"
MAX_DEPTH = 5
MIN_PEOPLE = 100


def simulate_durations(person_count):
    """Months to an event, whose hazard has an interaction, a trend and a difference by region."""
    generator = np.random.default_rng(4)
    x = pd.DataFrame(
        {
            "sex": generator.choice(["man", "woman"], person_count),
            "cohort": generator.integers(1930, 1990, person_count),
            "income": generator.lognormal(10, 1, person_count).round(2),
            "score": generator.normal(size=person_count).round(6),
            "region": generator.choice(list("abcdefgh"), person_count),
            "schooling": generator.integers(8, 20, person_count),
        }
    )
    effects = 0.7 * ((x["sex"] == "woman") & (x["cohort"] > 1960)) + 0.2 * x["score"]
    effects += 0.3 * x["region"].isin(["b", "e"])
    months = np.ceil(120 * generator.weibull(1.3, person_count) * np.exp(-effects))
    censoring_times = generator.integers(1, 400, person_count)
    return x.assign(
        time=np.minimum(months, censoring_times), event=(months <= censoring_times).astype(int)
    )


def benchmark_trees(bench):
    bench.print_heading("Trees")
    table = simulate_durations(100_000)
    limits = f"maxdepth={MAX_DEPTH}, minbucket={MIN_PEOPLE}, minsplit={2 * MIN_PEOPLE}, cp=0"
    # rpart is spared the work that has no counterpart here, and does not shrink its rates.
    call = (
        f"fit <- rpart(Surv(time, event) ~ {PREDICTORS}, x, parms=list(shrink=0), {limits}, "
        "maxcompete=0, maxsurrogate=0, xval={}); fit$frame$yval[fit$where]"
    )
    jobs = {"prepare": "library(survival); library(rpart)"}
    peer_results = bench.time_r(
        table, jobs | {"grown": call.format(0), "validated": call.format(10)}
    )

    def fit_tree(data=table, **options):
        return lc.trees.survival(
            data,
            PREDICTORS,
            stop="time",
            event="event",
            baseline="piecewise",
            max_depth=MAX_DEPTH,
            min_people=MIN_PEOPLE,
            threads=THREADS,
            **options,
        )

    for job, folds, name in (("grown", 0, ""), ("validated", 10, ", 10 folds")):
        tree, time = measure_time(lambda folds=folds: fit_tree(folds=folds))
        is_equal = are_close(tree.prune(min_gain=0).predict_risk(table), peer_results[job][0])
        bench.report_ratio(
            f"Survival tree of 100,000{name}",
            time,
            "rpart",
            peer_results[job][1],
            2,
            equal=is_equal,
        )

    log_rank_time = measure_time(lambda: fit_tree(criterion="tarone_ware", folds=0))[1]
    deviance_time = measure_time(lambda: fit_tree(folds=0))[1]
    bench.report_ratio(
        "Tarone-Ware tree of 100,000", log_rank_time, "Ours by relative risk", deviance_time, 0.2
    )
    benchmark_mobility_tree(bench)


def benchmark_mobility_tree(bench):
    codes = inputs.simulate_careers(20_000, length=52)
    x = inputs.simulate_covariates(np.pad(codes, ((0, 0), (0, 20))))
    seqs = lc.from_wide(codes).with_covariates(x)
    rows = x.loc[x.index.repeat(50)].assign(
        **{
            f"lag{lag}": inputs.STATE_NAMES[codes[:, 2 - lag : 52 - lag]].ravel()
            for lag in range(3)
        }
    )
    job = (
        "fit <- rpart(lag0 ~ ., x, parms=list(split='information'), maxdepth=4, minbucket=30, "
        "cp=-1, maxcompete=0, maxsurrogate=0, xval=0); "
        "n <- fit$frame$yval2[fit$frame$var == '<leaf>', 2:7]; "
        "sum(n * log(n / rowSums(n)), na.rm=TRUE)"
    )
    result, peer_time = bench.time_r(rows, {"prepare": "library(rpart)", "tree": job})["tree"]
    tree, time = measure_time(
        lambda: lc.trees.mobility(seqs, list(x), lags=2, max_depth=4, alpha=1)
    )
    is_equal = are_close(tree.model.log_likelihood, result)
    bench.report_ratio(
        "Mobility tree of 1,000,000 transitions", time, "rpart", peer_time, 2, equal=is_equal
    )
