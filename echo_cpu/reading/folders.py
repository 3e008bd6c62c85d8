"""The audio files that mirror a folder of documents."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..audio.encoding import find_format
from ..audio.files import EXTENSIONS, check_writable
from ..errors import InputError, option
from .output import Output


def folder_outputs(documents: Sequence[str], folder: Path, output: Output) -> dict[str, Output]:
    """One output for each document, under the folder that `output` names. That folder is made and checked."""
    target, format = output.path, output.format or "wav"
    find_format(format)
    captions = caption_format(output)
    if output.pipe is not None or (target and target.suffix.lower() in EXTENSIONS and not output.is_folder):
        raise InputError(
            f"A folder gives one file per document. "
            f"Give {option('output')} a folder, and {option('format')} for their kind."
        )
    if target is None:
        output.check()
        return dict.fromkeys(documents, output)
    if output.played:
        Output(played=True).check()
    make_folder(target)
    check_writable(target / "speech.wav")
    paths = mirrored(list(map(Path, documents)), folder, target, format.removesuffix("-float"))
    return {
        document: Output(path, None, format, output.played, path.with_suffix(f".{captions}") if captions else None)
        for document, path in paths.items()
    }


def caption_format(output: Output) -> str | None:
    captions = output.subtitles.name.rpartition(".")[2].lower() if output.subtitles else None
    if captions not in (None, "srt", "vtt"):
        raise InputError(
            f"For a folder, {option('subtitles')} takes srt or vtt, and writes one beside each audio file."
        )
    return captions


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}. Choose another.") from error


def mirrored(documents: Sequence[Path], source: Path, target: Path, extension: str) -> dict[str, Path]:
    """`a.md` gives `a.wav`, unless there is also an `a.txt`: then they give `a.md.wav` and `a.txt.wav`.

    Names are compared regardless of case, as the disk that they are written or copied to may do.
    """
    stems = Counter(str(path.with_suffix("")).casefold() for path in documents)
    taken: set[str] = set()
    outputs = {}
    for path in documents:
        stem = path if stems[str(path.with_suffix("")).casefold()] > 1 else path.with_suffix("")
        first = name = str(target / stem.relative_to(source))
        count = 1
        while name.casefold() in taken:
            count += 1
            name = f"{first}-{count}"
        taken.add(name.casefold())
        outputs[str(path)] = Path(f"{name}.{extension}")  # on Windows, two Paths are equal regardless of case
    return outputs
