"""The version that a leader and its workers must share."""

import functools
from importlib.metadata import version
from pathlib import Path

import samplers

from ..kernels.native.version import source_version
from ..storage.cache import digest


@functools.cache
def code_version() -> str:
    """It includes a digest of the source, since two checkouts with one release number can speak differently."""
    folders = Path(__file__).parents[1], Path(samplers.__file__).parent
    sources = sorted(path.read_text(encoding="utf-8") for folder in folders for path in folder.rglob("[!.]*.py"))
    return f"{version('echo-cpu')}+{digest(source_version(), *sources)[:8]}"
