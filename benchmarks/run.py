"""Time lifecourse beside its peers, check that the results agree, and print Markdown tables."""

import argparse
import sys
import warnings

import analyses
import command_line
import files
import linkage
import markov_models
import measures
import mining
import registers
import survival_models
import sweep
import trees
from harness import Bench

import lifecourse as lc

SUITES = {
    "matching": measures.benchmark_optimal_matching,
    "measures": measures.benchmark_measures,
    "typologies": analyses.benchmark_typologies,
    "discrepancy": analyses.benchmark_discrepancy,
    "descriptions": analyses.benchmark_descriptions,
    "reading": files.benchmark_reading,
    "commands": command_line.benchmark_commands,
    "mining": mining.benchmark_mining,
    "hazards": survival_models.benchmark_survival,
    "trees": trees.benchmark_trees,
    "markov": markov_models.benchmark_markov,
    "linkage": linkage.benchmark_linkage,
    "registers": registers.benchmark_registers,
    "sweep": sweep.benchmark_every_function,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--rscript", default="Rscript", help="an R with TraMineR and jsonlite")
    parser.add_argument("--sequenzo-python", default=sys.executable, help="a Python with Sequenzo")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lc.LifecourseWarning)
    bench = Bench(arguments.rscript, arguments.sequenzo_python)
    for name in arguments.suites or SUITES:
        SUITES[name](bench)
    sys.exit(f"Missed: {'; '.join(bench.missed_targets)}" if bench.missed_targets else 0)
