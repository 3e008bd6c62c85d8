"""The labels inside a drawing. Without the drawing they are a heap of words, so only its caption is read."""

import re

from echo_cpu.reading.documents.document import Omissions
from echo_cpu.reading.documents.pdf.lines import Line, rows

_CAPTION = re.compile(r"(?:Fig(?:ure|\.)|FIG(?:URE|\.)) ?[0-9]+(?:\.[0-9]+)*[.:](?: |$)")
_LONGEST_LABEL = 40  # characters


def without_labels(lines: list[Line], body_size: float, omissions: Omissions) -> list[Line]:
    """Labels are the short lines above a caption, up to the first line that is anything else."""
    upwards = [line for row in rows(lines) for line in row][::-1]
    labels = set()
    for index, caption in enumerate(upwards):
        if not _CAPTION.match(caption.text):
            continue
        beside = [line for line in upwards[max(0, index - 2) : index] if abs(line.baseline - caption.baseline) < 1]
        right = beside[-1].right if beside and len(caption.text) < 16 else caption.right  # "Figure 1." may stand apart
        for line in upwards[index + 1 :]:
            if line.left < right and line.right > caption.left:
                if not _is_label(line, body_size):
                    break
                labels.add(line.drawn)
    for line in lines:
        if line.drawn in labels:
            omissions.add("labels in figures", line.text)
    return [line for line in lines if line.drawn not in labels]


def _is_label(line: Line, body_size: float) -> bool:
    """It is in small print, or has no word and is not one of a table's numbers."""
    if len(line.text) > _LONGEST_LABEL or line.monospaced:
        return False
    is_number = abs(line.size - body_size) < 0.02 * body_size and re.search("[0-9]", line.text)
    return line.size < 0.9 * body_size or not (is_number or re.search(r"[^\W\d]{2}", line.text))
