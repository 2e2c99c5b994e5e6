"""``msped demo``."""

import shlex
from pathlib import Path

from msped import options, output


def demo(folder: options.OutputFolder = Path("msped-demo"), as_json: options.Json = False) -> None:
    """Score made-up example files and draw the plot. Needs no data and no network."""
    import msped_eval
    from msped import scores
    from msped_eval.examples import write_examples
    from msped_eval.scoring import default_protocols

    label_folder, files = write_examples(folder)
    output.notice("These labels and detections are synthetic, and say nothing of real detectors.\n")
    labels = msped_eval.load_annotations(label_folder)
    detections = [msped_eval.load_detections(file) for file in files]
    rankings = scores.rank(detections, labels, default_protocols(labels))
    scores.show(rankings, as_json)
    plot = folder / "miss-rate.png"
    msped_eval.plot([result for ranking in rankings for result in ranking], plot)

    again = ["msped", "evaluate", *files, "--annotations", label_folder, "--plot", plot]
    output.notice(
        f"\nWrote {plot}. This command does the same:\n"
        f"  {shlex.join(map(str, again))}\n"
        "On real data:\n"
        "  msped reproduce\n"
        "  msped detect acf-t-thog-2015 --dataset KAIST --split test-all-20 -o acf.txt\n"
        "  msped evaluate acf.txt --annotations kaist-test-improved"
    )
