"""start.py in a copy of its own, with the programs that it would run only noted."""

import importlib.util
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def start(tmp_path, monkeypatch):
    for name in ("start.py", "setup.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    native = "echo_cpu/kernels/native"
    shutil.copytree(ROOT / native, tmp_path / native, ignore=shutil.ignore_patterns("_*"))
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.ran, module.failing = [], "find_spec('torch')"

    def run(command, **_):
        module.ran.append(" ".join(command))
        if "venv" in command:
            module.PYTHON.parent.mkdir(parents=True)
            module.PYTHON.touch()
        return SimpleNamespace(returncode=int(module.failing in module.ran[-1]))

    def offline(*_, **__):
        raise OSError

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "subprocess", SimpleNamespace(run=run, DEVNULL=None))
    monkeypatch.setattr(module, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))  # which starts, and does not exec
    monkeypatch.setattr(module.urllib.request, "urlopen", offline)
    return module


def installs(start):
    found = [command.partition("--quiet ")[2] for command in start.ran if "pip install" in command]
    start.ran.clear()
    return found


def test_it_sets_up_once_and_hands_on_the_arguments(start):
    assert start.main(["say", "Hello.", "--json"]) == 0
    assert start.ran[-1].endswith("-m echo_cpu say Hello. --json")
    assert installs(start) == ["torch==2.13.0", f"--editable {start.ROOT}[all]"]
    start.main(["info"])
    assert installs(start) == []


def test_the_tests_get_their_own_packages(start):
    start.main(["test", "-q"])
    assert "-m pytest" in start.ran[-1] and start.ran[-1].endswith(" -q")
    assert installs(start)[1:] == [f"--editable {start.ROOT}[dev]", "--no-deps echo-tts==0.1.4"]


def test_a_changed_kernel_is_built_again_and_an_installed_torch_is_kept(start):
    start.main(["info"])
    installs(start)
    start.failing = "nothing"
    with (start.ROOT / "echo_cpu/kernels/native/pool.h").open("a") as header:
        header.write("\n")
    start.main(["info"])
    assert installs(start) == [f"--editable {start.ROOT}[all]"]


def test_a_failed_installation_is_tried_again(start):
    start.failing = "--editable"
    for _ in range(2):
        with pytest.raises(SystemExit, match="installation failed"):
            start.main(["info"])
        assert installs(start) == [f"--editable {start.ROOT}[all]"]


def test_the_commands_status_is_handed_back(start):
    start.failing = "-m echo_cpu"
    assert start.main(["info"]) == 1
