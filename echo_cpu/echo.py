"""The one class to learn."""

import gc
import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Unpack

import numpy as np

from .cluster.extra import require_extra
from .engine.lazy import EngineOptions, LazyEngine
from .pipeline.caching import encoded
from .pipeline.options import SpeechOptions, check_known
from .pipeline.request import Request
from .pipeline.speech import Speech, Stats
from .pipeline.stream import Stream
from .reading.options import ReadOptions, SayToOptions
from .reading.outline import Outline, outline
from .reading.output import Destination
from .reading.reader import Reader
from .reading.reading import read
from .reading.results import ReadingStats
from .reading.sources import DocumentSource
from .storage.cache import Cache
from .voices.finding import VoiceSource, lasting_voice
from .voices.voice import Voice
from .weights.locate import default_model

if TYPE_CHECKING:
    from .engine.engine import Engine


class Echo:
    """A model, ready to speak. `Echo.load` makes one."""

    def __init__(self, engine: "Engine | LazyEngine") -> None:
        if not isinstance(engine, LazyEngine):
            engine = LazyEngine(EngineOptions(engine.checkpoint.name), engine)
        self._engine = engine

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        codec: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        compile: bool | None = None,
        lora: str | os.PathLike[str] | None = None,
        lora_scale: float = 1.0,
    ) -> "Echo":
        """Fetch and check a model. Its weights are read on first use.

        Args:
            model: "base" (the published weights), "demo", a folder, a Hub id, or a fine-tuned model's .pt file.
                By default ECHO_CPU_MODEL, else "base".
            codec: A folder or a Hub id. By default the model's own, else the published one.
            device: "cpu", "hybrid" to sample on a GPU while the CPU decodes, or "gpu" to do both there.
            precision: "auto", "fp32", "bf16", "int16" or "int8".
            threads: For the whole process. By default OMP_NUM_THREADS, else the physical cores that it may use.
            compile: Whether to use torch.compile. By default it is used only where it repays its time.
            lora: A LoRA adapter: a .pt file or a PEFT folder.
            lora_scale: Its strength. 1 is as it was trained, and 0 is the model without it.
        """
        tts = cls.lazy(model, codec, device, precision, threads, compile, lora, lora_scale)
        tts._engine.get()
        return tts

    @classmethod
    def lazy(
        cls,
        model: str | os.PathLike[str] | None = None,
        codec: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        compile: bool | None = None,
        lora: str | os.PathLike[str] | None = None,
        lora_scale: float = 1.0,
    ) -> "Echo":
        """Like `load`, but the model is fetched only when there is something to say, after the input is checked."""
        model = default_model() if model is None else model
        return cls(LazyEngine(EngineOptions(model, codec, device, precision, threads, compile, lora, lora_scale)))

    @property
    def engine(self) -> "Engine":
        """The machinery. It is not public, and may change in any release."""
        return self._engine.get()

    def use_lora(self, lora: str | os.PathLike[str] | None, scale: float = 1.0) -> None:
        """Speak with this adapter from now on, in place of any other.

        Streams and readings that are under way keep the adapter that they began with. After an error, nothing has
        changed.

        Args:
            lora: A .pt file or a PEFT folder, or None for the model without an adapter.
            scale: Its strength, as `lora_scale` in `load`.
        """
        self._engine = self._engine.with_lora(lora, scale)
        gc.collect()  # finished streams would hold on to the last adapter's layers, which can take gigabytes

    def voice(self, source: VoiceSource, *, max_seconds: float | None = None, cache: bool = True) -> Voice:
        """Encode a voice once, for use in any number of calls.

        Args:
            source: A name in the library, a recording (its path or its bytes), a list of them, or 44.1 kHz samples.
            max_seconds: How much of it to use: by default 30 s of recordings, and all of anything else.
            cache: Whether the encoding of a file or a name is kept on disk.
        """
        voice = lasting_voice(source, demo=self._engine.is_demo, max_seconds=max_seconds)
        encoded(voice, self.engine, Cache() if cache else None)
        return voice

    def say(self, text: str, voice: VoiceSource | None = None, **options: Unpack[SpeechOptions]) -> Speech:
        """Speak `text` and return the whole recording.

        Args:
            text: Plain text of any length.
            voice: A `Voice`, or anything that `voice` takes. Without one, the model picks a speaker.
            options: Such as `preset`, `seed` and `speed`. `SpeechOptions` explains each.
        """
        options.setdefault("low_latency", False)
        with self.stream(text, voice, **options) as stream:
            return Speech(np.concatenate(list(stream)), stream.stats)

    def stream(self, text: str, voice: VoiceSource | None = None, **options: Unpack[SpeechOptions]) -> Stream:
        """Speak `text`, and return an iterator of its samples as they are made.

        It takes the arguments of `say`, but `low_latency` is on by default. Bad input is refused here, before any
        samples are asked for.
        """
        options.setdefault("low_latency", True)
        request = Request(text, voice, demo=self._engine.is_demo, **options)
        return Stream(self.engine, request)

    def say_to(
        self, text: str, output: Destination = None, voice: VoiceSource | None = None, **options: Unpack[SayToOptions]
    ) -> Stats:
        """Speak `text` into a file, a pipe or the speakers, as the `say` command does, and return the stats.

        It takes the arguments of `read`, with a text in place of a document. `SayToOptions` explains each option.
        """
        check_known(options, SayToOptions)
        return Reader(self._engine, output, voice, options).say(text)

    def read(
        self,
        source: DocumentSource,
        output: Destination = None,
        voice: VoiceSource | None = None,
        **options: Unpack[ReadOptions],
    ) -> ReadingStats:
        """Read a document aloud into a file, as the `read` command does, and return the stats.

        Finished chunks are kept, so after an interruption or an edit the same call makes only what is missing.

        Args:
            source: A document's path, a binary file object, or a folder of documents. In a folder, a document that
                fails is logged and listed in the result's `failures`, and the rest go on.
            output: The audio file's path, a binary file object to stream to, or a folder. A folder gets a file
                for each chapter of a document, and for each document of a folder.
            voice: A `Voice`, or anything that `voice` takes. Without one, the opening's speaker reads all the rest.
            options: Such as `preset`, `subtitles`, `redo` and `verify`. `ReadOptions` explains each.
        """
        with self._reader(output, voice, options) as reader:
            return read(source, reader)

    def plan(
        self,
        source: DocumentSource,
        output: Destination = None,
        voice: VoiceSource | None = None,
        **options: Unpack[ReadOptions],
    ) -> Outline:
        """Return what `read` would speak with the same arguments. It writes nothing and loads no weights."""
        with self._reader(output, voice, options) as reader:
            return outline(source, reader)

    def _reader(
        self, output: Destination, voice: VoiceSource | None, options: ReadOptions
    ) -> AbstractContextManager[Reader]:
        check_known(options, ReadOptions)
        if options.get("cluster") is None:
            return nullcontext(Reader(self._engine, output, voice, options))
        require_extra()
        from .cluster.reader import ClusterReader

        return ClusterReader(self._engine, output, voice, options)


def plan(source: DocumentSource, voice: VoiceSource | None = None, **options: Unpack[ReadOptions]) -> Outline:
    """Return the chapters, chunks and warnings of a document or a folder, without a model or torch.

    `Echo.read` explains the arguments.
    """
    return Echo.lazy().plan(source, None, voice, **options)
