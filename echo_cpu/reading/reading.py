"""Reads a document, or each one in a folder, aloud."""

import logging
from pathlib import Path

from ..errors import option
from ..pipeline.speech import Stats
from .chapters import as_ranges
from .folders import folder_outputs, make_folder
from .output import Output
from .reader import Reader
from .results import DocumentStats, ReadingStats, totals
from .sources import DocumentSource, Prepared, Sources

log = logging.getLogger(__name__)


def read(source: DocumentSource, reader: Reader) -> ReadingStats:
    sources, done = Sources(source, reader), list[DocumentStats]()
    output = Output.of(reader.destination, reader.options)
    if sources.folder:
        outputs = folder_outputs(sources.paths, sources.folder, output)
    else:
        outputs = {sources.paths[0]: output if output.is_folder else reader.check(output, source)}
    for number, (path, output) in enumerate(outputs.items(), 1):
        with sources.isolating(path):
            prepared = sources.prepare(path, output)
            reader.redone(prepared.task)  # refuses a bad one
            for track in prepared.task.tracks if sources.folder or output.is_folder else ():
                if track.output.path:
                    make_folder(track.output.path.parent)
                reader.check(track.output, path)
        if path in sources.failures:
            continue
        reader.load()  # if this fails, it would for every document
        if sources.folder:
            log.info("Document %d of %d: %s", number, len(outputs), path)
        with sources.isolating(path):
            stats = _speak(reader, prepared, None if sources.folder else output)
            done.append(DocumentStats(**stats, document=path, output=str(output.path) if output.path else None))
        if path not in sources.failures and (on_document := reader.options.get("on_document")):
            on_document(done[-1])
    return totals(done, sources.warnings, sources.failures)


def _speak(reader: Reader, prepared: Prepared, output: Output | None) -> Stats:
    """If the reading of a single document stops, say how to get the chapters that are finished."""
    finished: list[int] = []
    try:
        return reader.speak(prepared.task, finished)
    except BaseException:
        numbers = [each.number for each in prepared.sections if finished and each.places[-1] < finished[-1]]
        if output and 0 < len(numbers) < len(prepared.sections):
            _tell_of_finished(as_ranges(numbers), output.path if output.is_folder else None, reader)
        raise


def _tell_of_finished(chapters: str, folder: Path | None, reader: Reader) -> None:
    if folder:
        log.info("The finished chapters (%s) are in %s.", chapters, folder)
    elif reader.options.get("cache") is not False:
        log.info("To get the finished chapters now, with no more sampling, add %s.", option("chapters", chapters))
