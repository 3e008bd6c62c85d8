"""What `cluster` takes, and the join file."""

import json
import socket
import sys
from datetime import datetime, timedelta
from pathlib import Path

import dask
import pytest

from echo_cpu import EchoError, InputError, plan
from echo_cpu.cluster import join_file
from echo_cpu.cluster.address import ClusterAddress
from echo_cpu.cluster.join_file import JoinFile
from tests.cluster.harness import QUICK, StandIn, write_book


@pytest.fixture(scope="module")
def joined():
    return JoinFile.with_new_key("tls://127.0.0.1:8786")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_join_file_survives_being_saved_on_windows(joined, encoding):
    joined.write(path := Path("cluster.json"))
    assert path.stat().st_mode & 0o077 == 0 or sys.platform == "win32"
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert JoinFile.read(path) == joined and "PRIVATE" not in repr(joined)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "has version 2"),
        ({"key": None}, "it has no key"),
        ({"key": ""}, "is damaged"),
        ({"key": "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"}, "is damaged"),
        ({"certificate": ""}, "is damaged"),
        ({"address": "tcp://127.0.0.1:8786"}, "must be like tls://"),
        ({"address": "tls://127.0.0.1"}, "must be like tls://"),
    ],
)
def test_a_damaged_join_file_is_refused_with_the_cause(joined, change, message):
    joined.write(path := Path("cluster.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        JoinFile.read(path)


def test_an_expired_key_is_refused_with_the_remedy(joined, monkeypatch):
    class NextYear(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=366)

    joined.write(Path("cluster.json"))
    monkeypatch.setattr(join_file, "datetime", NextYear)
    with pytest.raises(InputError, match=r"expired on .* Delete the file"):
        JoinFile.read("cluster.json")


def test_start_never_overwrites_a_file_of_something_else(run):
    Path("notes.json").write_text("[1]")
    assert "is not a join file" in run("cluster", "start", "notes.json", "--host", "127.0.0.1", status=2)[1]
    assert Path("notes.json").read_text() == "[1]"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("cluster.jsno", "There is no file 'cluster.jsno'"),
        ("", "There is no file ''"),
        ("book.txt", "is not a join file"),
        (".", "Cannot read the join file"),
        ("tcp://127.0.0.1", "is not a Dask address"),
        ("http://127.0.0.1:8787", "is not a Dask address"),
        ("127.0.0.1:99999", "is not a Dask address"),
        ("tls://127.0.0.1:8786", "needs a key"),
        (8786, "not int"),
    ],
)
def test_a_bad_cluster_is_refused_before_any_work(given, message):
    with pytest.raises(InputError, match=message):
        plan(write_book(Path("book.txt"), 1), cluster=given)


@pytest.mark.parametrize(
    ("address", "is_exposed"),
    [("192.0.2.1:8786", True), ("tcp://desk:8786", True), ("localhost:8786", False), ("tcp://[::1]:8786", False)],
)
def test_only_a_plain_address_off_loopback_has_a_warning(address, is_exposed):
    assert ("is not encrypted" in (ClusterAddress(address).warning or "")) == is_exposed


def test_the_warning_is_shown_and_is_in_the_stats(cluster, leader, monkeypatch, caplog):
    monkeypatch.setattr("echo_cpu.cluster.address._is_loopback", lambda host: False)
    cluster.add(StandIn())
    [warning] = leader.read(write_book(Path("book.txt"), 1), "a.wav", cluster=cluster.address, **QUICK).warnings
    assert "is not encrypted" in warning and caplog.text.count(warning) == 1


@pytest.mark.parametrize("listens", [False, True])
def test_an_address_without_a_scheduler_is_an_error(leader, listens):
    with socket.socket() as other, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        other.bind(("127.0.0.1", 0))
        if listens:
            other.listen()
        with pytest.raises(EchoError, match="No Dask scheduler answers"):
            leader.read(write_book(Path("book.txt"), 1), "a.wav", cluster=f"127.0.0.1:{other.getsockname()[1]}")


@pytest.mark.parametrize("command", ["cluster start", "cluster join", "read a.txt -o a.wav --cluster 127.0.0.1:1"])
def test_without_the_extra_the_error_has_the_line_that_installs_it(run, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[cluster]"' in run(*command.split(), status=1)[1]
