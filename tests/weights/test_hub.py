"""Downloads, from a stand-in for the Hub on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from echo_cpu.errors import EchoError
from echo_cpu.weights import hub

CONTENT = bytes(range(256)) * 400


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self, start=0):
        self.server.requests.append((self.command, start))
        self.send_response(self.server.status or (206 if start else 200))
        self.send_header("ETag", f'"{hashlib.sha256(CONTENT).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(0 if self.server.status else len(CONTENT) - start))
        self.end_headers()

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.do_HEAD(start)
        self.wfile.write(self.server.content[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.content = [], None, CONTENT
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("ECHO_CPU_HOME", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_: f"http://127.0.0.1:{server.server_port}/file")
    yield server
    server.shutdown()
    server.server_close()


def test_a_cached_file_costs_no_request(server):
    assert hub.fetch("some/model", "weights").read_bytes() == CONTENT
    server.requests.clear()
    assert hub.fetch("some/model", "weights").read_bytes() == CONTENT
    assert not server.requests


def test_a_later_run_resumes(server, monkeypatch):
    def cut_off(url, file, **_):
        file.write(CONTENT[:5000])
        raise ConnectionError("Connection reset")

    with monkeypatch.context() as patch, pytest.raises(EchoError, match=r"Connection reset\. Run the same command"):
        patch.setattr("huggingface_hub.file_download.http_get", cut_off)
        hub.fetch("some/model", "weights")
    assert hub.cached("some/model", "weights") is None
    assert hub.fetch("some/model", "weights").read_bytes() == CONTENT
    assert server.requests[-1] == ("GET", 5000)


def test_a_damaged_download_is_not_kept(server):
    server.content = CONTENT[::-1]
    with pytest.raises(EchoError, match="damaged"):
        hub.fetch("some/model", "weights")
    server.content = CONTENT
    assert hub.fetch("some/model", "weights").read_bytes() == CONTENT


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_names_its_status(server, status):
    server.status = status
    with pytest.raises(EchoError, match=f"weights of some/model: .*HTTP {status}"):
        hub.fetch("some/model", "weights")
