"""Options with which any cell trains in a fraction of a second."""

import msped_eval

FORESTS = {"n_weak": [4], "n_neg": 20, "n_per_neg": 5, "frac_ftrs": 0.002, "lambdas": [0] * 5}
OPTIONS = {"variants": ["tiny"], "protocol": "plain", "resamples": 100}


def reproduce(tables, datasets, **options):
    return msped_eval.reproduce(tables, datasets=datasets, **OPTIONS | {"train": True} | options)


def rows(outcome):
    return {row.name: row for report in outcome.reports for row in report.rows}


def stamps(outcome):
    """When each step's result was written."""
    return {step.key: step.path.stat().st_mtime_ns for step in outcome.steps}
