"""The version of the kernels, which is a digest of their source. build.py compiles it into each build."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def source_version() -> int:
    sources = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".h", ".cpp"))
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return int(hashlib.sha256(text.encode()).hexdigest()[:15], 16)
