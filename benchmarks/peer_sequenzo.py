"""Time the expressions in DIRECTORY/jobs.json. A job's file holds its seconds, then its result."""

import importlib
import json
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd

sys.modules["sequenzo.version_check"] = MagicMock()  # it would look for updates over the network
sequenzo = importlib.import_module("sequenzo")

directory = Path(sys.argv[1])
table = pd.read_csv(directory / "codes.csv")
seqs = sequenzo.SequenceData(table, list(table.columns), np.unique(table).tolist())
namespace = {"np": np, "sq": sequenzo, "seqs": seqs, "dist": sequenzo.get_distance_matrix}
if (directory / "d.npy").exists():
    namespace["d"] = np.load(directory / "d.npy")
for name, code in json.loads((directory / "jobs.json").read_text()).items():
    times = []
    try:
        while sum(times) < (1 if len(times) < 3 else 0.2):
            start = time.perf_counter()
            namespace[name] = eval(code, namespace)
            times.append(time.perf_counter() - start)
        np.append(min(times), np.asarray(namespace[name], float)).tofile(directory / f"{name}.bin")
    except Exception as error:
        print(name, error, file=sys.stderr)
