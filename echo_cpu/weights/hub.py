"""Files from the Hugging Face Hub: fetched once, resumed if cut off, and never asked about again.

`hf_hub_download` starts a file afresh in each process, which is too much to lose of 5.6 GB.
"""

import hashlib
import logging
import re
import shutil
from pathlib import Path

from ..errors import EchoError, first_line
from ..storage.files import cache_dir

log = logging.getLogger(__name__)

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def cached(repo: str, filename: str) -> Path | None:
    """Our copy, or one that another program left in the Hub's own cache."""
    if (ours := _destination(repo, filename)).is_file():
        return ours
    from huggingface_hub import try_to_load_from_cache

    theirs = try_to_load_from_cache(repo, filename)
    return Path(theirs) if isinstance(theirs, str) else None


def fetch(repo: str, filename: str) -> Path:
    if path := cached(repo, filename):
        return path
    from filelock import FileLock

    path = _destination(repo, filename)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.is_file():
                _download(repo, filename, path)
    except EchoError:
        raise
    except Exception as error:  # the HTTP library, and so its exceptions, differ between Hub releases
        raise EchoError(f"Cannot fetch {filename} of {repo}: {_explain(error)}") from error
    return path


def _destination(repo: str, filename: str) -> Path:
    return cache_dir() / "models" / repo.replace("/", "--") / filename


def _download(repo: str, filename: str, path: Path) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers

    url = hf_hub_url(repo, filename)
    metadata = get_hf_file_metadata(url)
    size, etag = metadata.size or 0, metadata.etag or ""
    # The name ties a partial file to one version of the content.
    partial = path.with_name(f"{filename}.{hashlib.sha256(etag.encode()).hexdigest()[:16]}.part")
    with partial.open("ab") as file:
        missing, free = size - file.tell(), shutil.disk_usage(path.parent).free
        if missing > free:
            raise EchoError(
                f"{filename} of {repo} needs {missing / 1e9:.1f} GB and {path.parent} has {free / 1e9:.1f} GB free. "
                "Make room, or set ECHO_CPU_HOME to a folder on another disk."
            )
        log.info("Fetching %s of %s (%.2f GB).", filename, repo, missing / 1e9)
        headers = build_hf_headers(library_name="echo-cpu")
        http_get(url, file, resume_size=file.tell(), headers=headers, expected_size=metadata.size)
    if re.fullmatch("[0-9a-f]{64}", etag):  # a large file's tag is its SHA-256
        with partial.open("rb") as content:
            intact = hashlib.file_digest(content, "sha256").hexdigest() == etag
        if not intact:
            partial.unlink()
            raise EchoError(f"{filename} of {repo} was damaged on its way. Run the same command to fetch it again.")
    partial.replace(path)


def _explain(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    otherwise = "or give --model a folder with the files, or try the tool with --model demo."
    if status in (401, 403):
        return f"the Hub refused it (HTTP {status}). Check the name, your access (HF_TOKEN) and any proxy, {otherwise}"
    if status == 404:
        return f"the Hub has no such file (HTTP 404). Check the name, {otherwise}"
    cause = f"HTTP {status}" if status else first_line(error)
    return f"{cause}. Run the same command to resume, {otherwise}"
