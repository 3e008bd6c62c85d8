"""`echo-cpu read`."""

import sys
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import EchoError, InputError
from .options import ModelOptions, SamplingOptions, grouped
from .report import as_json, duration, showing_progress, summarize
from .speaking import SpeakingOptions
from .terminal import messages, print_json, results

if TYPE_CHECKING:
    from ..reading.outline import Outline


@grouped
def command(
    source: Annotated[
        str, typer.Argument(help="A text, Markdown, EPUB, PDF or DOCX file, a saved page, a folder of them, or -.")
    ],
    options: SpeakingOptions,
    model: ModelOptions,
    sampling: SamplingOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be spoken, without loading a model.")
    ] = False,
    kind: Annotated[
        str | None,
        typer.Option(help="text, markdown, html, mhtml, epub, pdf or docx. By default, as the file suggests."),
    ] = None,
    code: Annotated[str, typer.Option(help="skip or speak blocks of code.")] = "skip",
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of a text file, where the default reads it wrongly.")
    ] = None,
    article: Annotated[bool, typer.Option("--article", help="Of a web page, read only the article.")] = False,
) -> None:
    """Read documents aloud. After an interruption or an edit, the same command makes only what is missing."""
    from ..echo import Echo

    arguments: dict[str, Any] = {"kind": kind, "code": code, "encoding": encoding, "article": article}
    arguments |= options.arguments(sampling)
    tts, document = Echo.lazy(**asdict(model)), sys.stdin.buffer if source == "-" else source
    if dry_run:
        outline = tts.plan(document, **arguments)
        result = {name: getattr(outline, name) for name in ("expected_audio_seconds", "expected_total_seconds")}
        result["chunks"] = [vars(chunk) for chunk in outline.chunks]
        failures, read = outline.failures, len({chunk.document for chunk in outline.chunks})
        if not options.as_json:
            _list(outline, source)
    else:
        try:
            with showing_progress() as show:
                stats = tts.read(
                    document, on_progress=show, on_document=lambda done: summarize(done, done.output), **arguments
                )
        except KeyboardInterrupt:
            if options.cache:
                messages.print("Stopped. The finished chunks are kept, and the same command goes on from them.")
            raise
        result = {**stats, "documents": list(map(dict, stats.documents))}
        failures, read = stats.failures, len(stats.documents)
    if options.as_json:
        result["failures"] = [{"document": name, "error": str(error)} for name, error in failures.items()]
        print_json(as_json(result))
    if failures:
        failure = InputError if all(isinstance(error, InputError) for error in failures.values()) else EchoError
        raise failure(
            f"{len(failures)} of {len(failures) + read} documents failed: {', '.join(failures)}. "
            "Mend them and run the same command again."
        )


def _list(outline: "Outline", source: str) -> None:
    for document, chunks in groupby(outline.chunks, lambda chunk: chunk.document):
        lines = [] if document == source else [document]
        for chunk in chunks:
            pause = f"  [pause:{chunk.pause_after:.3g}s]" if chunk.pause_after else ""
            lines.append(f"{chunk.number:>4}  {chunk.text}{pause}")
        print("\n".join(lines))  # laying out a whole book with rich would take longer than planning it
    work, count = outline.expected_total_seconds, len(outline.chunks)
    pace = f" At the pace of the last reading, that takes {duration(work)}." if work else ""
    speech = duration(outline.expected_audio_seconds)
    results.print(f"{count} chunk{'s' * (count != 1)}, about {speech} of speech.{pace}", soft_wrap=True)
