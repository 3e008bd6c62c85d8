"""`echo-cpu read`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from ..errors import CheckpointError, EchoError, InputError
from .options import ModelOptions, SamplingOptions, grouped
from .report import duration, summarize
from .speaking import Session, SpeakingOptions, as_result
from .terminal import logged_warnings, messages, print_json, results, warn

if TYPE_CHECKING:
    from ..pipeline.request import Request
    from ..reading.output import Output


@grouped
def command(
    source: Annotated[
        str, typer.Argument(help="A text, Markdown, HTML or EPUB file, a folder of them, or - for standard input.")
    ],
    options: SpeakingOptions,
    model: ModelOptions,
    sampling: SamplingOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be spoken, without loading a model.")
    ] = False,
    kind: Annotated[
        str | None, typer.Option(help="text, markdown, html or epub. By default, as the file suggests.")
    ] = None,
    code: Annotated[str, typer.Option(help="skip or speak blocks of code.")] = "skip",
) -> None:
    """Read documents aloud. After an interruption or an edit, the same command makes only what is missing."""
    reading = _Reading(Session(options, model, sampling), source, kind, code)
    try:
        result = reading.preview() if dry_run else reading.speak()
    except KeyboardInterrupt:
        if options.cache and not dry_run:
            messages.print("Stopped. The finished chunks are kept, and the same command goes on from them.")
        raise
    if options.as_json:
        failures = [{"document": name, "error": str(error)} for name, error in reading.failures.items()]
        print_json(result | {"failures": failures})
    if reading.failures:
        failure = InputError if all(isinstance(e, InputError) for e in reading.failures.values()) else EchoError
        raise failure(
            f"{len(reading.failures)} of {len(reading.sources)} documents failed: {', '.join(reading.failures)}. "
            "Mend them and run the same command again."
        )


class _Reading:
    def __init__(self, session: Session, source: str, kind: str | None, code: str) -> None:
        from ..reading.documents import find_documents, parse_document

        self.session, self.options = session, session.options
        self.parsing = cast("dict[str, Any]", {"kind": kind, "code": code})
        self.folder = Path(source) if source not in ("", "-") and Path(source).is_dir() else None
        self.sources = [str(path) for path in find_documents(source)] if self.folder else [source]
        self.failures: dict[str, Exception] = {}
        if self.folder:
            if self.options.redo:
                raise InputError("--redo counts the chunks of one document. Name that file, not its folder.")
            # A bad option is the command's fault, and is not to be reported once for every document.
            parse_document(b"", kind=None if kind == "epub" else self.parsing["kind"], code=self.parsing["code"])
            session.request("Options.")

    def preview(self) -> dict[str, Any]:
        chunks: list[dict[str, Any]] = []
        seconds, work = 0.0, list[float | None]()
        for source in self.sources:
            with self._isolating(source):
                request, _ = self._request(source)
                rows = [_row(source, number, request) for number in range(1, len(request.plan.chunks) + 1)]
                for warning in request.warnings:
                    warn(warning)
                if not self.options.as_json:
                    _list(rows, source if self.folder else None)
                chunks += rows
                seconds += request.plan.pause_before / request.speed
                work.append(self.session.expected_work(request))
        seconds += sum(chunk["expected_seconds"] + chunk["pause_after"] for chunk in chunks)
        expected = sum(filter(None, work)) or None
        if not self.options.as_json:
            pace = f" At the pace of the last reading, that takes {duration(expected)}." if expected else ""
            count = f"{len(chunks)} chunk{'s' * (len(chunks) != 1)}"
            results.print(f"{count}, about {duration(seconds)} of speech.{pace}", soft_wrap=True)
        return {
            "chunks": chunks,
            "expected_audio_seconds": round(seconds, 2),
            "expected_total_seconds": expected,
            "warnings": list(dict.fromkeys(logged_warnings)),
        }

    def speak(self) -> dict[str, Any]:
        first = self.sources[0]
        outputs = self._mirror(self.folder) if self.folder else {first: self.session.output(first)}
        done, documents = [], []
        for number, (source, output) in enumerate(outputs.items(), 1):
            with self._isolating(source):
                request, title = self._request(source)
                if self.folder:
                    if output.path:
                        _make_folder(output.path.parent)
                    self.session.check(output, source)
            if source in self.failures:
                continue
            self.session.load()  # if this fails, it would for every document
            if self.folder:
                messages.print(f"Document {number} of {len(outputs)}: {source}", style="dim")
            name = str(request.plan.chunks) if source == "-" else str(Path(source).resolve())
            with self._isolating(source):
                done.append(self.session.speak(request, output, name, title))
                summarize(done[-1], output)
                documents.append({"document": source, "output": output.path and str(output.path), **done[-1]})
        result = as_result(done) | {"documents": documents}
        if self.folder:  # the numbers mean something only beside their document
            result.pop("unverified_chunks", None)
        return result

    def _request(self, source: str) -> tuple["Request", str | None]:
        """And the document's title."""
        from ..reading.documents import load_document

        document = load_document(sys.stdin.buffer if source == "-" else source, **self.parsing)
        return self.session.request(document.passages), document.title

    def _mirror(self, folder: Path) -> dict[str, "Output"]:
        from ..audio.encoding import find_format
        from ..audio.files import EXTENSIONS, check_writable
        from ..reading.folders import mirrored
        from ..reading.output import Output

        options, format = self.options, self.options.format or "wav"
        find_format(format)
        captions = options.subtitles and options.subtitles.rpartition(".")[2].lower()
        if captions not in (None, "srt", "vtt"):
            raise InputError("For a folder, --subtitles takes srt or vtt, and writes one beside each audio file.")
        if options.output is None:
            output = self.session.output()
            return dict.fromkeys(self.sources, output)
        target = Path(options.output).expanduser()
        if options.output in ("", "-") or (target.suffix.lower() in EXTENSIONS and not target.is_dir()):
            raise InputError("A folder gives one file per document. Give -o a folder, and --format for their kind.")
        if options.play:
            Output(played=True).check()
        _make_folder(target)
        check_writable(target / "speech.wav")
        paths = mirrored(list(map(Path, self.sources)), folder, target, format.removesuffix("-float"))
        return {
            str(source): Output(
                path, False, format, options.play, path.with_suffix(f".{captions}") if captions else None
            )
            for source, path in paths.items()
        }

    @contextmanager
    def _isolating(self, source: str) -> Iterator[None]:
        """In a folder, one bad document does not stop the rest."""
        try:
            yield
        except Exception as error:  # a foreign file can trip its parser in any way
            if not self.folder or isinstance(error, CheckpointError):
                raise
            self.failures[source] = error
            messages.print(f"Skipped {source}: {error}", style="red")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}. Choose another.") from error


def _row(source: str, number: int, request: "Request") -> dict[str, Any]:
    chunk = request.plan.chunks[number - 1]
    return {
        "document": source,
        "number": number,
        "text": chunk.text,
        "pause_after": chunk.pause_after / request.speed,
        "expected_seconds": round(chunk.expected_seconds / request.speed, 2),
        "chapter": chunk.chapter,
    }


def _list(rows: list[dict[str, Any]], heading: str | None) -> None:
    lines = [heading] if heading else []
    for row in rows:
        pause = f"  [pause:{row['pause_after']:.3g}s]" if row["pause_after"] else ""
        lines.append(f"{row['number']:>4}  {row['text']}{pause}")
    print("\n".join(lines))  # laying out a whole book with rich would take longer than planning it
