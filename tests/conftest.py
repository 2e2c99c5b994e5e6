"""Reference data comes from the folder MSPED_DATA. No test reaches the network."""

import http.server
import os
import threading
from pathlib import Path

import pytest
from hypothesis import settings

import caffe_port
import msped_core
from msped.app import main
from tests.reference import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if DATA is None:
        pytest.skip("needs the reference data: set MSPED_DATA to its folder")
    assert (DATA / "benchmarks").is_dir(), f"MSPED_DATA is {DATA}, which holds no reference data"
    return DATA


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut_off])

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def _server():
    with http.server.HTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def mirror(_server, monkeypatch, tmp_path):
    """Every test starts in an empty folder, with an empty cache and an empty local mirror."""
    _server.files, _server.requests, _server.cut_off = {}, [], None
    monkeypatch.setenv("MSPED_MIRROR", f"http://127.0.0.1:{_server.server_port}")
    monkeypatch.setenv("MSPED_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MSPED_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    caffe_port.set_random_seed(0)
    yield _server
    msped_core.set_threads(None)


@pytest.fixture
def write():
    """Write text or bytes to a relative path, making its folders."""

    def write(path, content):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run(capsys):
    """Run the command line, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([os.fspath(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def refused(run):
    """Run a command that must end as bad input, and return its one message."""

    def refused(*arguments):
        printed = run(*arguments, status=2)
        assert printed.out == ""
        assert printed.err.count("Error: ") == 1
        return printed.err

    return refused
