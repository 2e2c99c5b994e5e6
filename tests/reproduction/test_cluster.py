"""These run on a real Dask cluster of two worker processes, on this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from msped_eval.reproduction.scheduling import Step, run_steps
from msped_eval.training.runs import read_record
from tests.damage import start
from tests.reproduction import tiny

FOREST = "thesis-7.1/kaist-train/original/acf-small"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Each worker has a pretended GPU. Its nanny starts it again when it dies."""
    folder = str(tmp_path_factory.mktemp("dask"))
    places = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    workers = {"n_workers": 2, "threads_per_worker": 2, "resources": {"GPU": 1}}
    with LocalCluster(**places, **workers, memory_limit=0) as cluster, Client(cluster) as client:
        yield client


def results(outcome):
    return {step.key: step.path.read_text() for step in outcome.steps if step.seed is None}


def test_the_results_are_the_local_ones(client, streets):
    cells, datasets = ["thesis-7.8/kaist/conv3", FOREST], {"kaist": streets["kaist"]}
    options = {"datasets": datasets, "changes": {"channels": tiny.FORESTS}}
    shared = tiny.reproduce(cells, scheduler=client.scheduler.address, store="a", **options)
    assert len(shared.steps) == 7
    assert results(shared) == results(tiny.reproduce(cells, store="b", **options))
    assert "[]\n" not in results(shared).values()


def test_detect_shares_the_frames(client, streets, run, refused):
    options = {"changes": tiny.FORESTS, "variants": []}
    model = tiny.reproduce(FOREST, {"kaist": streets["kaist"]}, **options).steps[0].path
    command = "detect", model, "--dataset", streets["osu"], "--set", "casc_cal=0.5"
    on_cluster = "--scheduler", client.scheduler.address
    run(*command, "-o", "here.json", "--draw", "here")
    run(*command, "-o", "there.json", "--draw", "there", *on_cluster)
    assert Path("here.json").read_text() == Path("there.json").read_text() != "[]\n"
    pictures = [{p.name: p.read_bytes() for p in Path(f).iterdir()} for f in ("here", "there")]
    assert len(pictures[0]) == 4
    assert pictures[0] == pictures[1]
    assert "casc_cal" in refused(*command, "--set", "casc_cel=1", "-o", "x.json", *on_cluster)


def test_a_net_takes_a_gpu_and_a_failure_stops_only_what_needs_it(client):
    def note(name):
        from distributed import get_worker

        Path(name).write_text(str(get_worker().state.available_resources["GPU"]))

    def step(name, *needs, work=None, **options):
        return Step(name, name, Path(name), work or partial(note, name), needs, **options)

    broken = step("broken", work=partial(int, "x"))
    blocked = step("blocked", broken)
    failures = run_steps([blocked], client.scheduler.address)
    assert failures == dict.fromkeys([broken, blocked], failures[broken])
    assert "“broken” failed. ValueError" in failures[broken]

    goals = blocked, step("net", step("forest", step("stored", is_stored=True)), uses_gpu=True)
    assert set(run_steps(goals, client.scheduler.address)) == {broken, blocked}
    assert {path.name: path.read_text() for path in Path().iterdir()}.keys() == {"net", "forest"}
    assert (float(Path("forest").read_text()), float(Path("net").read_text())) == (1, 0)


def test_the_training_of_a_killed_worker_is_resumed(client, streets):
    options = {"changes": tiny.FORESTS | {"n_weak": [2] * 30}, "variants": []}
    train = partial(tiny.reproduce, FOREST, {"kaist": streets["kaist"]}, **options)
    processes = client.run(os.getpid)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(train, scheduler=client.scheduler.address, store="a")
        while not list(Path().glob("a/*/checkpoints/stage.npz")):
            assert not running.done()
            time.sleep(0.002)
        (busy,) = (address for address, tasks in client.processing().items() if tasks)
        os.kill(processes[busy], signal.SIGKILL)
        outcome = running.result()
    assert read_record(outcome.steps[0].path)["resumed"]
    assert results(outcome) == results(train(store="b"))


def test_a_scheduler_that_does_not_answer_is_bad_input(streets, refused, monkeypatch):
    monkeypatch.setattr("msped_eval.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        options = "--train", "--dataset", streets["kaist"], "--scheduler", address
        assert "No Dask scheduler answers" in refused("reproduce", FOREST, *options)


def test_a_scheduler_that_is_killed_gets_one_message(streets):
    code = (
        "import time, distributed; local = distributed.LocalCluster(n_workers=0, host='127.0.0.1',"
        "dashboard_address=None); print(local.scheduler_address, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as other:
        options = "--dataset", streets["kaist"], "--scheduler", other.stdout.readline().strip()
        with start("reproduce", FOREST, "--train", *options) as command:
            waiting = command.stderr.readline()
            other.kill()
            assert "Waiting for a worker" in waiting
            message = command.stderr.read()
    assert message.count("\n") == 1, message
    assert (command.returncode, "scheduler was lost" in message) == (2, True)
