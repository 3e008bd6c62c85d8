"""Plain text, Markdown, HTML and EPUB, as passages."""

from echo_cpu.reading.documents.document import Document
from echo_cpu.reading.documents.loading import find_documents, load_document, parse_document

__all__ = ["Document", "find_documents", "load_document", "parse_document"]
