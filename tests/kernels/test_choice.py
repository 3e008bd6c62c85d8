import pytest
import torch

from echo_cpu.kernels import choice, cpu
from echo_cpu.kernels.choice import native
from echo_cpu.kernels.native import build, jobs, library
from echo_cpu.kernels.native.arithmetic import NativeArithmetic
from echo_cpu.kernels.portable import TorchArithmetic
from echo_cpu.kernels.selfcheck import passes_check

needs_avx2 = pytest.mark.skipif("avx2" not in cpu.cpu_flags(), reason="no AVX2")


def forget_choices():
    for function in (cpu.cpu_flags, native):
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
        ("avx2", "int8", "int16 (native, avx2)", False),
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
    assert (chosen.int8 and chosen.int8.description) == ("int8 (native, avx2)" if "avx2" in description else None)


@needs_avx2
def test_without_the_native_code_the_reason_and_the_remedy_are_given(monkeypatch, tmp_path, run):
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    monkeypatch.setattr(library, "library_path", lambda name: tmp_path / name)
    monkeypatch.setattr(build, "HERE", tmp_path)
    (tmp_path / build.LOG).write_text("g++ failed: out of memory\n\nand much more")
    chosen = choice.choose("auto")
    assert isinstance(chosen.arithmetic, TorchArithmetic)
    assert chosen.is_fallback
    assert chosen.reason.endswith("they were not built (g++ failed: out of memory)")
    assert build.MODULE in run("info", "--json")[0]["remedy"]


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


def test_a_zen_5_gets_int16_without_any_timing(monkeypatch):
    flags = frozenset({"avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16"})
    monkeypatch.setattr(choice, "cpu_flags", lambda: flags)
    monkeypatch.setattr(choice, "native", lambda precision: f"native {precision}")
    chosen = choice.choose("auto")
    assert (chosen.arithmetic, chosen.int8) == ("native int16", "native int8")


@needs_avx2
@pytest.mark.parametrize("change", ["source", "structure"])
def test_a_stale_build_is_refused(monkeypatch, change):
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    if change == "source":
        monkeypatch.setattr(library, "source_version", lambda: 1)
    else:
        monkeypatch.setattr(jobs, "STRUCTURES", (*jobs.STRUCTURES[:-1], jobs.Strided))
    chosen = choice.choose("auto")
    assert isinstance(chosen.arithmetic, TorchArithmetic)
    assert "another version" in chosen.reason and chosen.needs_building


def test_a_structure_is_filled_by_name_alone():
    with pytest.raises(TypeError):
        jobs.Strided(0, 1)
    with pytest.raises(AttributeError):
        jobs.Product(collumns=32)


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
