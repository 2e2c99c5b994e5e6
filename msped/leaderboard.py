"""``msped leaderboard``."""

from typing import TYPE_CHECKING, Annotated

import typer

from msped import options, output
from msped import score_options as chosen

if TYPE_CHECKING:
    from msped_eval.ranking import Standing


def leaderboard(
    detections: Annotated[
        list[str] | None, typer.Argument(help="Your own results for KAIST's test set, to rank.")
    ] = None,
    annotations: Annotated[
        str, typer.Option(metavar="SOURCE", help="Labels of KAIST's whole test set.")
    ] = "kaist-test-improved",
    protocol: Annotated[
        str, typer.Option(metavar="NAME", help="A name from `msped list`, or a JSON file.")
    ] = "devkit-reasonable",
    ids: chosen.Ids = None,
    category: chosen.Category = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Rank the published KAIST detections under one protocol, and yours among them."""
    import msped_eval
    from msped import scores

    labels, (rules,) = chosen.labels_and_protocols(annotations, None, None, [protocol], data)
    own = chosen.detections(detections or (), labels, ids, category, data)
    standings = msped_eval.leaderboard(own, labels, rules, data=data)
    results = [standing.result for standing in standings]
    if as_json:
        output.print_json([standing.summary() for standing in standings])
    else:
        name, frames, persons = scores.setting(results[0])
        print(f"Protocol {name}, labels {results[0].labels}, {frames} frames, {persons} persons")
        times = [f">{time.title()}" for time in standings[0].by_time]
        headings = [">#", "Detections", ">MR %", *times, ">Behind #1", ">95% interval", "Source"]
        output.print_table(headings, [map(_row, standings)])
        scores.print_interval_notes({each.result: each.gap for each in standings if each.gap})
        output.print_note("Where an interval includes 0, the gap to the first is within noise.")
        scores.print_caveats(results)
    scores.tell_hints(results)


def _row(standing: "Standing") -> list[str]:
    from msped import scores

    place, result, by_time, gap, source = standing
    rates = [scores.percent(each, each.mr) for each in (result, *by_time.values())]
    behind = [f"{100 * gap.estimate:+.2f}", scores.span(gap, signed=True)] if gap else ["", ""]
    return [str(place), result.detections, *rates, *behind, source.credit if source else "<- yours"]
