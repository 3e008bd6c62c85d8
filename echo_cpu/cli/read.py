"""`echo-cpu read`."""

import sys
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from ..errors import EchoError, InputError
from .options import ModelOptions, SamplingOptions, grouped
from .outline import show_chapters, show_chunks
from .report import as_json, showing_progress, summarize
from .speaking import SpeakingOptions
from .terminal import messages, print_json


def _part(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="What is read", **more)


def _tag(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="What a player shows", **more)


@dataclass(frozen=True)
class DocumentOptions:
    chapters: Annotated[str | None, _part("Only these, by the numbers of --list-chapters.", metavar="2,4-6")] = None
    body_only: Annotated[bool, _part("Leave out front and back matter, such as a licence.", "--body-only")] = False
    notes: Annotated[bool, _part("Read footnotes and endnotes.")] = True
    article: Annotated[bool, _part("Of a web page, read only the article.", "--article")] = False
    code: Annotated[str, _part("What to do with blocks of code.", metavar="skip|speak")] = "skip"
    kind: Annotated[
        str | None, _part("text, markdown, html, mhtml, epub, pdf or docx. By default, as the file suggests.")
    ] = None
    encoding: Annotated[str | None, _part("The encoding of a text file, where the default reads it wrongly.")] = None
    title: Annotated[str | None, _tag("By default the document's own.")] = None
    author: Annotated[str | None, _tag("By default the document's own.")] = None
    narrator: Annotated[str | None, _tag("By default the voice's name, marked as synthetic.")] = None
    cover: Annotated[str | None, _tag("By default the document's own.", metavar="IMAGE")] = None


@grouped
def command(
    source: Annotated[
        str, typer.Argument(help="A text, Markdown, EPUB, PDF or DOCX file, a saved page, a folder of them, or -.")
    ],
    options: SpeakingOptions,
    book: DocumentOptions,
    model: ModelOptions,
    sampling: SamplingOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be spoken, without loading a model.")
    ] = False,
    list_chapters: Annotated[
        bool, typer.Option("--list-chapters", help="Show the chapters and their lengths, without loading a model.")
    ] = False,
) -> None:
    """Read a book, a script or a folder of documents aloud.

    For example: echo-cpu read book.epub --voice me.wav -o book.m4b

    After an interruption or an edit, the same command makes only what is missing.
    """
    from ..echo import Echo

    arguments: dict[str, Any] = asdict(book) | options.arguments(sampling)
    tts, document = Echo.lazy(**asdict(model)), sys.stdin.buffer if source == "-" else source
    if dry_run or list_chapters:
        outline = tts.plan(document, **arguments)
        result = {name: getattr(outline, name) for name in ("expected_audio_seconds", "expected_total_seconds")}
        result["chapters"] = list(map(vars, outline.chapters))
        result |= {"chunks": list(map(vars, outline.chunks))} if dry_run else {}
        failures, read = outline.failures, len({chunk.document for chunk in outline.chunks})
        if not options.as_json:
            (show_chunks if dry_run else show_chapters)(outline, source)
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
