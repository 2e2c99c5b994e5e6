"""`msped reproduce` and `msped demo`."""

from jobs import Job, reference, sizes

import msped_eval

CELL = "thesis-7.1/kaist-train/original"


@sizes("all tables")
def dry_run(size):
    return Job("Reproduce, dry run", size, command=["reproduce", "--dry-run", "-o", "out"])


@sizes(["thesis-summary"], [])
def published(tables):
    return Job(
        "Reproduce from published files",
        " ".join(tables) or "all tables",
        lambda: msped_eval.reproduce(tables).save("out"),
        ["reproduce", *tables, "-o", "out"],
    )


@sizes("trained", "stored")
def cell(state):
    msrs = f"--dataset=kaist={reference('rgbt/msrs')}"
    command = "reproduce", CELL, msrs, "--variant=short", "--train", "-o", "out"
    if state == "stored":
        datasets = {"kaist": reference("rgbt/msrs")}
        msped_eval.reproduce(
            CELL, datasets=datasets, variants=["short"], store="out/steps", train=True
        )
    return Job("A short ACF cell on MSRS", state, command=command, keep_output=state == "stored")


@sizes("72 pairs")
def demo(size):
    return Job("Demo", size, command=["demo", "-o", "out"], command_limit=120)
