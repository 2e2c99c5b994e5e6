"""Prints the rows, and judges them against their targets."""

# Ten times the work may take up to fifteen times as much, since it no longer fits in the caches.
GROWTH_MARGIN = 1.5
_LAYOUT = "{:36} | {:22} | {:>16} | {:>16} | {:36} | {}"


def print_headings():
    print(_LAYOUT.format("Work", "Size", "Python", "Command", "Peer", "Targets"), flush=True)


def print_row(row, smaller):
    """Print `row`, and return what it misses. `smaller` is the feature's row before it, if any."""
    targets = _targets(row) | _excess_growth(row, smaller)
    verdicts = ", ".join(name if met else f"MISSED {name}" for name, met in targets.items())
    peer = f"{row.peer_name} {_time(row.peer)}, {_ratio(row):.2f}x" if row.peer else ""
    costs = _cost(row.call, row.call_peak), _cost(row.command, row.command_peak)
    print(_LAYOUT.format(row.job.work, row.job.size, *costs, peer, verdicts), flush=True)
    where = f"{row.job.work}, {row.job.size}"
    return [f"Missed: {where}: {name}" for name, met in targets.items() if not met]


def _ratio(row):
    return row.peer / (row.call or row.command)


def _targets(row):
    job, targets = row.job, {}
    if job.faster and row.peer:
        targets[f"{job.faster}x"] = _ratio(row) >= job.faster
    if job.call_limit:
        targets[f"call under {_time(job.call_limit)}"] = row.call < job.call_limit
    if job.command_limit:
        targets[f"command under {_time(job.command_limit)}"] = row.command < job.command_limit
    if job.gigabytes:
        targets[f"{job.gigabytes} GB"] = (row.command_peak or row.call_peak) < job.gigabytes
    return targets


def _excess_growth(row, smaller):
    if not (smaller and smaller.job.amount and row.job.amount):
        return {}
    allowed = GROWTH_MARGIN * row.job.amount / smaller.job.amount
    return {
        f"{cost} in step with the job": False
        for cost in ("call", "call_peak", "command", "command_peak")
        if getattr(smaller, cost) and (getattr(row, cost) or 0) > allowed * getattr(smaller, cost)
    }


def _cost(seconds, gigabytes):
    return f"{_time(seconds)}, {gigabytes:.2f} GB" if seconds else ""


def _time(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"
