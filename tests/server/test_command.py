import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from echo_cpu.cli import main
from tests.server.harness import PATIENCE, fetch, library_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_one_command_serves_until_it_is_stopped(tts):
    arguments = ["serve", "--model", "demo", "--threads", "1", "--port", "0", "--voice", "slt"]
    environment = {**os.environ, "ECHO_CPU_API_KEY": "s3cret"}
    process = subprocess.Popen(
        [sys.executable, "-m", "echo_cpu", *arguments], stderr=subprocess.PIPE, text=True, env=environment
    )
    try:
        ready = next(line for line in process.stderr if line.startswith("Ready"))
        server = SimpleNamespace(url=re.search(r"http://127\.0\.0\.1:\d+", ready)[0])
        assert fetch(server, "/v1/models").status == 401
        reply = fetch(server, "/v1/audio/speech", {"input": "Hello."}, Authorization="Bearer s3cret")
        assert reply.data == library_bytes(tts, "Hello.", "mp3", voice="slt")
        process.send_signal(signal.SIGTERM)
        log = process.communicate(timeout=PATIENCE)[1]
        assert (process.returncode, "Traceback" in log, "RTF" in log) == (0, False, True)
    finally:
        process.kill()


@pytest.mark.parametrize(
    ("options", "advice"),
    [(["--host", "0.0.0.0"], "--allow-no-key"), (["--voice", "nobody"], "no voice"), (["--preset", "best"], "quality")],
)
def test_bad_options_are_refused_before_it_listens(capsys, monkeypatch, options, advice):
    monkeypatch.setattr("echo_cpu.server.running.Server", None)
    with pytest.raises(SystemExit) as ended:
        main(["serve", "--model", "demo", *options])
    assert ended.value.code == 2
    assert advice in capsys.readouterr().err


def test_a_taken_port_is_explained(server, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        main(["serve", "--model", "demo", "--port", server.url.rpartition(":")[2]])
    assert ended.value.code == 1
    assert "another --port" in capsys.readouterr().err
