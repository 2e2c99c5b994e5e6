"""What `msped reproduce` costs beside its steps, and how good its estimate of them is."""

import tempfile
import time

from timing import command_seconds, plain

from msped_eval.reproduction.study import Study

CELL = "thesis-7.1/kaist-train/original"


def run(data, options):
    with tempfile.TemporaryDirectory() as folder:
        start = "reproduce", "-o", folder
        yield plain("msped reproduce --dry-run, all tables", command_seconds(*start, "--dry-run"))
        ours = command_seconds(*start, "thesis-summary", repeats=1)
        yield plain("msped reproduce thesis-summary, with its report", ours)
        yield plain("msped reproduce, from published files", command_seconds(*start, repeats=1))

        msrs = {"kaist": data / "rgbt/msrs"}
        study = Study(CELL, datasets=msrs, variants=["short"], store=f"{folder}/steps")
        estimate, started = study.plan().seconds, time.perf_counter()
        study.run(train=True)
        ours = time.perf_counter() - started
        yield plain("A short ACF+T+THOG cell on MSRS", ours, f"estimated {estimate:.0f} s")
        again = CELL, f"--dataset=kaist={msrs['kaist']}", "--variant=short"
        yield plain("The same command again", command_seconds(*start, *again, repeats=1))
