"""``msped evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from msped import options, output
from msped import score_options as chosen


def evaluate(
    detections: Annotated[
        list[str], typer.Argument(help="Result files, folders, archives or published names.")
    ],
    annotations: chosen.Labels = None,
    dataset: chosen.Root = None,
    protocol: chosen.Protocols = None,
    split: options.Split = None,
    ids: chosen.Ids = None,
    category: chosen.Category = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curves as PNG, SVG or PDF.")
    ] = None,
    curve: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="miss-rate, precision-recall, recall-iou, recall-proposals or hits-by-height. "
            "May be repeated.",
            show_default="miss-rate",
        ),
    ] = None,
    interval: Annotated[
        bool,
        typer.Option(
            "--interval", help="Give each MR a confidence interval.", rich_help_panel="Interval"
        ),
    ] = False,
    level: chosen.Level = 0.95,
    resamples: chosen.Resamples = 1000,
    seed: chosen.Seed = 0,
    run_length: chosen.RunLength = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Score detections exactly as Dollár's code does, and rank them."""
    import msped_eval
    from msped import scores
    from msped_eval.plots import check_plot

    curves = curve or ["miss-rate"]
    check_plot(plot, curves)
    labels, protocols = chosen.labels_and_protocols(annotations, dataset, split, protocol, data)
    loaded = chosen.detections(detections, labels, ids, category, data)
    rankings = scores.rank(loaded, labels, protocols)
    results = [result for ranking in rankings for result in ranking]
    intervals = {
        each: msped_eval.interval(
            each, level, resamples=resamples, seed=seed, run_length=run_length
        )
        for each in results
        if interval and each.n_gt
    }
    scores.show(rankings, as_json, curves, intervals)
    if plot:
        msped_eval.plot(results, plot, curves)
        output.notice(f"Wrote {plot}")
