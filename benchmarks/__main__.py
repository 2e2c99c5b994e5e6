"""Times msped beside its peers: ``MSPED_DATA=... python benchmarks``. See docs/speed.rst."""

import argparse
import os
import sys
from pathlib import Path

# Where these are set they slow BLAS, for us and the peers alike. NumPy reads them on import.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

PARTS = [
    "scoring",
    "analysis",
    "detection",
    "training",
    "nets",
    "rpn_detection",
    "rpn_training",
    "datasets",
    "reproduction",
]

parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument(
    "--toolbox",
    metavar="COMMAND",
    help="is given MODEL VISIBLE THERMAL, and prints the seconds in the toolbox's kernels",
)
parser.add_argument(
    "--toolbox-training",
    metavar="COMMAND",
    help="is given deep, shallow or msrs, and prints the toolbox's seconds; see training.py",
)
parser.add_argument(
    "--mlpd",
    metavar="COMMAND",
    help="is given ANNOTATIONS DETECTIONS, and prints the seconds that MLPD's script took",
)
options = parser.parse_args()
if not os.environ.get("MSPED_DATA") or not set(options.parts) <= set(PARTS):
    parser.error(f"set MSPED_DATA to the reference data, and choose from {', '.join(PARTS)}")

met = [
    row
    for part in options.parts or PARTS
    for row in __import__(part).run(Path(os.environ["MSPED_DATA"]), options)
]
sys.exit(0 if all(met) else 1)
