"""Small JSON files that carry a version."""

import json
from pathlib import Path
from typing import Any

from .files import replacing


def read_record(path: Path, version: int) -> dict[str, Any] | None:
    """None if the file is absent, damaged or of another version."""
    try:
        record = json.loads(path.read_bytes())
        return record if record["version"] == version else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"version": version, **record}, indent=1), encoding="ascii")
