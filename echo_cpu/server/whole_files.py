"""The encoder for `stream: false`."""

import io

from ..audio.encoding import FORMATS, Encoder
from ..audio.samples import Samples
from ..audio.tags import Tags
from .config import MAX_FILE_BYTES
from .errors import ApiError


class WholeFileEncoder:
    """Like a `StreamEncoder`, but all the bytes come from `finish`, when the header can state their length."""

    def __init__(self, format: str) -> None:
        self._file = io.BytesIO()
        self._encoder = Encoder(self._file, FORMATS[format], FORMATS[format].file_options, Tags())

    def feed(self, samples: Samples) -> bytes:
        self._encoder.feed(samples)
        if self._file.tell() > MAX_FILE_BYTES:
            message = f"The file would be over the limit of {MAX_FILE_BYTES / 2**20:g} MiB. Send less, or stream it."
            raise ApiError(400, "too_large", message, param="stream")
        return b""

    def finish(self) -> bytes:
        self._encoder.finish()
        return self._file.getvalue()

    def close(self) -> None:
        self._encoder.close()
        self._file.close()
