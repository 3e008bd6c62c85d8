import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILT = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")


def test_without_a_compiler_the_wheel_builds_whole_and_speaks(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("echo_cpu", "samplers"):
        shutil.copytree(ROOT / name, source / name, ignore=BUILT)
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, env=os.environ | {"CC": "no-such-compiler", "CXX": "no-such-compiler"}, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(site)

    # An editable install would supply what the wheel lacks, so the site module and its hooks are left out.
    paths = os.pathsep.join([str(site), *(path for path in sys.path if path.endswith("-packages"))])
    say = [sys.executable, "-S", "-m", "echo_cpu", "say", "Hello there.", "--model", "demo", "-o", "a.wav", "--json"]
    say.append("--no-drop-silence")  # which needs no calibration
    result = subprocess.run(say, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["precision"] in ("fp32", "bf16")
    assert (tmp_path / "a.wav").stat().st_size > 40_000
