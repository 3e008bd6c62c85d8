import pytest
import torch

from echo_cpu.kernels import choice, cpu, timing
from echo_cpu.kernels.native import library
from echo_cpu.kernels.native.arithmetic import NativeArithmetic
from echo_cpu.kernels.portable import TorchArithmetic
from echo_cpu.kernels.selfcheck import passes_check

needs_avx2 = pytest.mark.skipif("avx2" not in cpu.cpu_flags(), reason="no AVX2")


def forget_choices():
    for function in (cpu.cpu_flags, choice._native, choice.faster_int8):
        function.cache_clear()


@pytest.fixture(autouse=True)
def fresh_choices():
    forget_choices()
    yield
    forget_choices()


@needs_avx2
@pytest.mark.parametrize(
    ("cap", "precision", "description", "is_fallback"),
    [
        ("avx2", "auto", "int16 (native, avx2)", False),
        ("avx2", "int8", "int8 (native, avx2)", False),
        ("avx2", "bf16", "fp32", True),  # never emulated
        ("default", "auto", "fp32", False),
        ("default", "int16", "fp32", True),
    ],
)
def test_an_older_cpu(monkeypatch, cap, precision, description, is_fallback):
    torch.ones(8).sum()  # torch reads the cap once, and must not see this one
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", cap)
    chosen = choice.choose(precision)
    assert chosen.arithmetic.description.startswith(description)
    assert chosen.is_fallback == is_fallback


@needs_avx2
def test_without_the_native_code_the_reason_is_given(monkeypatch):
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    monkeypatch.setattr(library.importlib.util, "find_spec", lambda name: None)
    chosen = choice.choose("auto")
    assert isinstance(chosen.arithmetic, TorchArithmetic)
    assert chosen.is_fallback
    assert "install a C++ compiler" in chosen.reason


@needs_avx2
def test_kernels_that_compute_wrongly_are_not_used(monkeypatch, caplog):
    linear = NativeArithmetic.linear
    monkeypatch.setattr(NativeArithmetic, "linear", lambda ops, w: lambda x: linear(ops, w)(x.clamp(-2e4, 2e4)))
    assert isinstance(choice.choose("auto").arithmetic, TorchArithmetic)
    assert "self-check" in caplog.text


def test_the_self_check_sees_nan():
    class Broken(TorchArithmetic):
        def attend(self, *arguments, **options):
            return super().attend(*arguments, **options) * torch.nan

    assert not passes_check(Broken())


@needs_avx2
@pytest.mark.parametrize(("int8_rate", "used"), [(1.1, False), (1.6, True)])
def test_int8_must_be_clearly_faster(monkeypatch, int8_rate, used):
    monkeypatch.setattr(choice, "cached_rates", lambda *_: [int8_rate, 1])
    assert (choice.faster_int8(TorchArithmetic()) is not None) == used


def test_timings_are_taken_once(monkeypatch, tmp_path):
    answers = iter([[1.0], [2.0]])
    monkeypatch.setenv("ECHO_CPU_HOME", str(tmp_path))
    monkeypatch.setattr(timing, "measure_rates", lambda _: next(answers))
    assert timing.cached_rates(TorchArithmetic()) == timing.cached_rates(TorchArithmetic()) == [1.0]
    next(tmp_path.rglob("*.json")).write_text("{damaged")
    assert timing.cached_rates(TorchArithmetic()) == [2.0]


@pytest.mark.parametrize(
    ("membership", "files", "affinity", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 128, 2),
        ("0::/a/b", {"a/cpu.max": "350000 100000", "a/b/cpu.max": "max 100000"}, 128, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 128, 1),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "4000", "cpu,cpuacct/cpu.cfs_period_us": "1000"}, 128, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 128, 64),
        ("", {}, 6, 6),
    ],
)
def test_threads_on_a_64_core_host(monkeypatch, tmp_path, membership, files, affinity, threads):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cpu, "CGROUPS", tmp_path)
    monkeypatch.setattr(cpu, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cpu.psutil, "cpu_count", lambda logical: 128 if logical else 64)
    monkeypatch.setattr(cpu.psutil.Process, "cpu_affinity", lambda _: range(affinity), raising=False)
    assert cpu.usable_cores() == threads
