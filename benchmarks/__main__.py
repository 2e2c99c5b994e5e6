"""Times every feature of msped: ``MSPED_DATA=... python benchmarks``. See docs/speed.rst."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

import report
from jobs import FEATURES
from timing import measure

PARTS = [
    *("scoring", "analysis", "datasets", "detection", "training", "nets", "net_tools"),
    *("rpn_detection", "rpn_training", "reproduction", "full_size"),
]
PEER_COMMANDS = {
    "toolbox": "is given MODEL VISIBLE THERMAL, and prints the seconds in the toolbox's kernels",
    "toolbox-training": "is given deep, shallow or msrs, and prints the toolbox's seconds",
    "mlpd": "is given ANNOTATIONS DETECTIONS, and prints the seconds that MLPD's script took",
}

parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
parser.add_argument(
    "chosen", nargs="*", metavar="PART[.FEATURE]", help=f"of {', '.join(PARTS)}; by default all"
)
parser.add_argument("--tiny", action="store_true", help="only the first size of each feature")
for peer, contract in PEER_COMMANDS.items():
    parser.add_argument(f"--{peer}", metavar="COMMAND", help=contract)
options = parser.parse_args()
if not os.environ.get("MSPED_DATA"):
    parser.error("set MSPED_DATA to the reference data")
os.environ["MSPED_DATA"] = os.path.abspath(os.environ["MSPED_DATA"])
# Where these are set they slow BLAS, for us and the peers alike.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

for part in PARTS:
    import_module(part)
names = [
    name
    for part in options.chosen or PARTS
    for name in FEATURES
    if f"{name}.".startswith(f"{part}.")
]
if not names:
    parser.error(f"choose from {', '.join(FEATURES)}")

missed = []
report.print_headings()
for name in names:
    feature, sizes = FEATURES[name]
    smaller = None
    for size in sizes[:1] if options.tiny else sizes:
        # A process of its own, so that each row's memory is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            row = process.submit(measure, feature, size, vars(options)).result()
        missed += report.print_row(row, smaller)
        smaller = row
print(*(missed or ["Every target is met."]), sep="\n")
sys.exit(bool(missed))
