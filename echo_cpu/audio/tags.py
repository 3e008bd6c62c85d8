"""What a player shows of a file: its title, its people and its cover."""

import io
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from echo_cpu.errors import InputError

if TYPE_CHECKING:
    import av

SYNTHETIC_TAG = "Synthetic speech, generated with echo-cpu"

_PICTURES = "jpeg_pipe,png_pipe,webp_pipe,gif,gif_pipe,bmp_pipe,tiff_pipe"  # no format that can name other files


@dataclass(frozen=True)
class Tags:
    title: str | None = None
    book: str | None = None  # the title of the whole, of which this file may be one part
    author: str | None = None
    narrator: str | None = None
    track: str | None = None  # such as "3/12"
    cover: bytes | None = field(default=None, repr=False)  # from `as_cover`
    is_book: bool = False
    chapters: tuple[str, ...] = ()  # the titles that will be marked, for a header that must leave room for them

    def fields(self) -> dict[str, str]:
        """By FFmpeg's names. Audiobook players look for the narrator under "composer"."""
        fields = {
            "comment": SYNTHETIC_TAG,
            "title": self.title,
            "album": self.book,
            "artist": self.author,
            "album_artist": self.author,
            "composer": self.narrator,
            "track": self.track,
            "genre": "Audiobook" if self.is_book else None,
        }
        return {name: tag_text(value) for name, value in fields.items() if value}


def tag_text(text: str) -> str:
    """One line of valid UTF-8, within the 255 bytes that an MP4 chapter list gives a title."""
    line = " ".join(text.replace("\0", " ").split())
    return line.encode(errors="replace")[:255].decode(errors="ignore")


def as_cover(data: bytes, name: str) -> bytes:
    """A JPEG or PNG file as it is, and any other picture as a PNG file, since players show only those two."""
    import av

    try:
        with _open_picture(data) as picture:
            frame = next(picture.decode(video=0))
            if picture.streams.video[0].codec_context.name in ("mjpeg", "png"):
                return data
    except (av.FFmpegError, StopIteration, IndexError):
        raise InputError(f"{name} is not a JPEG, PNG, WebP, GIF, BMP or TIFF picture, or it is damaged.") from None
    png = cast("av.VideoCodecContext", av.CodecContext.create("png", "w"))
    png.width, png.height, png.pix_fmt = frame.width, frame.height, "rgb24"
    return b"".join(map(bytes, [*png.encode(frame.reformat(format="rgb24")), *png.encode(None)]))


def attach_cover(container: "av.container.OutputContainer", cover: bytes) -> None:
    """After the audio's stream has been added, and before its first packet."""
    import av

    with _open_picture(cover) as picture:
        stream = container.add_stream_from_template(picture.streams.video[0])
    stream.disposition = av.stream.Disposition.attached_pic
    stream.metadata["comment"] = "Cover (front)"  # ID3's kind of picture
    packet = av.Packet(cover)
    packet.stream, packet.pts, packet.dts = stream, 0, 0
    container.mux(packet)


def _open_picture(data: bytes) -> "av.container.InputContainer":
    import av

    return av.open(io.BytesIO(data), "r", container_options={"format_whitelist": _PICTURES})
