"""Reads a document, or each one in a folder, aloud."""

import logging

from .folders import folder_outputs, make_folder
from .output import Output
from .reader import Reader
from .results import DocumentStats, ReadingStats, totals
from .sources import DocumentSource, Sources

log = logging.getLogger(__name__)


def read(source: DocumentSource, reader: Reader) -> ReadingStats:
    sources, done = Sources(source, reader), list[DocumentStats]()
    output = Output.of(reader.destination, reader.options)
    if sources.folder:
        outputs = folder_outputs(sources.paths, sources.folder, output)
    else:
        outputs = {sources.paths[0]: reader.check(output, source)}
    for number, (path, output) in enumerate(outputs.items(), 1):
        with sources.isolating(path):
            request, title, name = sources.prepare(path)
            if sources.folder:
                if output.path:
                    make_folder(output.path.parent)
                reader.check(output, path)
        if path in sources.failures:
            continue
        reader.load()  # if this fails, it would for every document
        if sources.folder:
            log.info("Document %d of %d: %s", number, len(outputs), path)
        with sources.isolating(path):
            stats = reader.speak(request, output, name, title)
            done.append(DocumentStats(**stats, document=path, output=str(output.path) if output.path else None))
        if path not in sources.failures and (on_document := reader.options.get("on_document")):
            on_document(done[-1])
    return totals(done, sources.warnings, sources.failures)
