"""``msped compare``."""

from typing import TYPE_CHECKING, Annotated

import typer

from msped import options, output
from msped import score_options as chosen

if TYPE_CHECKING:
    from msped_eval import Comparison


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=chosen.SOURCE_HELP)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another, for the same frames.")],
    annotations: chosen.Labels = None,
    dataset: chosen.Root = None,
    protocol: chosen.Protocols = None,
    split: options.Split = None,
    ids: chosen.Ids = None,
    category: chosen.Category = None,
    level: chosen.Level = 0.95,
    resamples: chosen.Resamples = 1000,
    seed: chosen.Seed = 0,
    run_length: chosen.RunLength = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Tell whether two detectors' miss rates differ by more than noise."""
    import msped_eval
    from msped import scores

    labels, protocols = chosen.labels_and_protocols(annotations, dataset, split, protocol, data)
    loaded = chosen.detections([first, second], labels, ids, category, data)
    pairs = [[msped_eval.evaluate(each, labels, rules) for each in loaded] for rules in protocols]
    # A night without persons is no reason to withhold the day.
    comparisons = [
        msped_eval.compare(a, b, level, resamples=resamples, seed=seed, run_length=run_length)
        for a, b in [pair for pair in pairs if pair[0].n_gt] or pairs
    ]
    results = [result for pair in pairs for result in pair]
    if as_json:
        output.print_json([comparison.summary() for comparison in comparisons])
    else:
        print(f"Labels: {labels.name}\nA: {loaded[0].name}\nB: {loaded[1].name}")
        headings = ["Protocol", ">Frames", ">Persons", ">MR % A", ">MR % B", ">A - B"]
        headings += [scores.interval_heading(level), "Verdict"]
        output.print_table(headings, [map(_row, comparisons)])
        scores.print_interval_notes({each.first: each.difference for each in comparisons})
        scores.print_caveats(results)
    scores.tell_hints(results)


def _row(comparison: "Comparison") -> list[str]:
    from msped import scores

    first, second, difference = comparison.first, comparison.second, comparison.difference
    verdicts = {first: "A is better", second: "B is better", None: "within noise"}
    return [
        *scores.setting(first),
        *(scores.percent(result, result.mr) for result in (first, second)),
        f"{100 * difference.estimate:+.2f}",
        scores.span(difference, signed=True),
        verdicts[comparison.better] + (" (see below)" if difference.caveat else ""),
    ]
