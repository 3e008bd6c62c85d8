"""Choosing a compiler and building, with stand-ins for the compilers."""

import sys

import pytest

from echo_cpu.kernels.native import build, compilers

WRITES = "import sys; open(sys.argv[-1], 'w').write(' '.join(sys.argv))"
FAILS = "import sys; sys.exit('In file vec.h:\\nvec.h:4: error: no immintrin.h\\nstopped')"


def stand_in(name, script):
    return compilers.CppCompiler(name, (sys.executable, "-S", "-c", script))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "HERE", tmp_path)
    monkeypatch.setattr(build, "FEATURES", {"avx2": ["avx2"]})
    return tmp_path


def test_a_failed_build_keeps_its_cause_and_the_earlier_libraries(folder):
    build.library_path("avx2", folder).write_text("earlier")
    assert not build.build([stand_in("g++", FAILS)], folder)
    assert build.failure() == "g++ failed: vec.h:4: error: no immintrin.h"
    assert "stopped" in (folder / build.LOG).read_text()
    assert build.library_path("avx2", folder).read_text() == "earlier"


def test_the_next_compiler_takes_over_and_nothing_else_is_left(folder):
    build.build([], folder)
    assert build.build([stand_in("g++", FAILS), stand_in("zig", WRITES)], folder)
    assert list(folder.iterdir()) == [build.library_path("avx2", folder)]


@pytest.mark.parametrize(
    ("scripts", "cause"), [([], "no C++ compiler was found"), ([FAILS], "g++ is too old or incomplete")]
)
def test_without_a_working_compiler_zig_is_the_remedy(folder, monkeypatch, scripts, cause):
    for module in (build, compilers):
        monkeypatch.setattr(module, "installed", lambda: [stand_in("g++", script) for script in scripts])
    assert compilers.needs_zig()
    assert not build.build([], folder)
    assert build.failure().startswith(cause) and f"pip install {compilers.ZIG}" in build.remedy()


def test_a_working_compiler_is_used_and_zig_is_not_asked_for(monkeypatch):
    monkeypatch.setattr(compilers, "installed", lambda: [stand_in("g++", FAILS), stand_in("clang++", WRITES)])
    assert next(compilers.working()).name == "clang++"
    assert not compilers.needs_zig() and compilers.ZIG not in build.remedy()


def test_cxx_names_the_only_compiler(monkeypatch):
    monkeypatch.setenv("CXX", sys.executable)
    assert [compiler.name for compiler in compilers.installed()] == [sys.executable]
    monkeypatch.setenv("CXX", "no-such-compiler -O1")
    assert compilers.installed() == []
