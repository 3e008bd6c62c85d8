"""The names of the audio files that mirror a folder of documents."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def mirrored(documents: Sequence[Path], source: Path, target: Path, extension: str) -> dict[Path, Path]:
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
        outputs[path] = Path(f"{name}.{extension}")
    return outputs
