"""start.py in a copy of its own, with the programs that it would run only noted."""

import importlib.util
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from echo_cpu.kernels.native import build, compilers

ROOT = Path(__file__).parents[1]


@pytest.fixture
def start(tmp_path, monkeypatch):
    for name in ("start.py", "setup.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    native = shutil.copytree(build.HERE, tmp_path / "native", ignore=shutil.ignore_patterns("_*"))
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.ran, module.failing, module.found = [], "find_spec('torch')", [compilers.CppCompiler("g++", (__file__,))]

    def run(command, **_):
        module.ran.append(" ".join(command))
        fails = module.failing in module.ran[-1]
        if "venv" in command:
            module.PYTHON.parent.mkdir(parents=True)
            module.PYTHON.touch()
        if build.MODULE in command:
            (native / build.LOG).unlink(missing_ok=True)
            (native / build.LOG if fails else build.library_path("avx2", native)).write_text("made")
        return SimpleNamespace(returncode=int(fails))

    def offline(*_, **__):
        raise OSError

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(build, "HERE", native)
    monkeypatch.setattr(build, "IS_X86", True)
    monkeypatch.setattr(compilers, "installed", lambda: module.found)
    monkeypatch.setattr(compilers, "needs_zig", lambda: not module.found)
    monkeypatch.setattr(module, "subprocess", SimpleNamespace(run=run, DEVNULL=None))
    monkeypatch.setattr(module, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))  # which starts, and does not exec
    monkeypatch.setattr(module.urllib.request, "urlopen", offline)
    handler = signal.getsignal(signal.SIGINT)
    yield module
    signal.signal(signal.SIGINT, handler)


def steps(start):
    """What has been installed or built since the last call."""
    wanted = [command for command in start.ran if "pip install" in command or build.MODULE in command]
    start.ran.clear()
    return [command.partition("--quiet ")[2] or "kernels" for command in wanted]


def test_it_sets_up_once_says_so_and_hands_on_the_arguments(start, capsys):
    assert start.main(["say", "Hello.", "--json"]) == 0
    assert start.ran[-1].endswith("-m echo_cpu say Hello. --json")
    assert steps(start) == ["torch==2.13.0", f"--editable {start.ROOT}[all]", "kernels"]
    out, err = capsys.readouterr()
    assert not out and "Installing torch" in err and "Installing echo-cpu" in err
    start.main(["info"])
    assert steps(start) == [] and not capsys.readouterr().err


def test_the_tests_get_their_own_packages(start):
    start.main(["test", "-q"])
    assert "-m pytest" in start.ran[-1] and start.ran[-1].endswith(" -q")
    assert steps(start)[1:3] == [f"--editable {start.ROOT}[dev]", "--no-deps echo-tts==0.1.4"]


def test_an_installed_torch_is_kept(start):
    start.failing = "nothing"
    start.main(["info"])
    assert steps(start) == [f"--editable {start.ROOT}[all]", "kernels"]


@pytest.mark.parametrize("change", ["source", "library"])
def test_changed_or_deleted_kernels_are_built_again(start, change):
    start.main(["info"])
    steps(start)
    if change == "source":
        (build.HERE / "pool.h").write_text("")
    else:
        build.library_path("avx2", build.HERE).unlink()
    start.main(["info"])
    assert steps(start) == ["kernels"]


def test_zig_is_fetched_where_there_is_no_compiler(start):
    start.found = []
    start.main(["info"])
    assert steps(start)[2:] == [compilers.ZIG, "kernels"]


def test_a_failed_build_is_tried_again_only_when_there_is_a_new_compiler(start):
    later, start.found, start.failing = start.found, [], build.MODULE
    assert start.main(["info"]) == 0
    assert "kernels" in steps(start)
    start.main(["info"])
    assert steps(start) == []
    start.found = later
    start.main(["info"])
    assert steps(start) == ["kernels"]


def test_a_failed_installation_is_tried_again(start):
    start.failing = "--editable"
    for _ in range(2):
        with pytest.raises(SystemExit, match="installation failed"):
            start.main(["info"])
        assert steps(start) == [f"--editable {start.ROOT}[all]"]


def test_the_commands_status_is_handed_back(start):
    start.failing = "-m echo_cpu info"
    assert start.main(["info"]) == 1


def test_on_windows_ctrl_c_is_left_to_the_command(start, monkeypatch):
    start.main(["info"])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupted = SimpleNamespace(returncode=130)
    monkeypatch.setattr(start.subprocess, "run", lambda _: signal.raise_signal(signal.SIGINT) or interrupted)
    try:
        assert start.main(["info"]) == 130
    except KeyboardInterrupt:
        pytest.fail("the command would have been killed")
