"""``msped list``."""

from dataclasses import asdict

from msped import options, output


def list_names(as_json: options.Json = False) -> None:
    """List the names of protocols, nets, and published models, labels and detections."""
    import prototxt
    from msped_core.downloads import names, registry
    from msped_eval import PROTOCOLS

    kinds = {
        kind: [registry()[name] for name in names(kind)]
        for kind in ("models", "annotations", "detections")
    }
    if as_json:
        files = {kind: [asdict(entry) for entry in entries] for kind, entries in kinds.items()}
        output.print_json({**files, "nets": prototxt.names(), "protocols": list(PROTOCOLS)})
        return
    for kind, entries in kinds.items():
        rows = [[entry.name, entry.title, entry.terms] for entry in entries]
        output.print_table([kind.title(), "What", "Terms"], [rows])
        print()
    output.print_table(["Nets"], [[[name] for name in prototxt.names()]])
    print()
    output.print_table(["Protocols"], [[[name] for name in PROTOCOLS]])
