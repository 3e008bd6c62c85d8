"""The figures as text, the same in the terminal and on the page."""

from typing import Any

Results = dict[str, Any]  # as stored in quality.json


def title(voice: bool) -> str:
    return "With the voice" if voice else "Without a voice"


def table(results: Results, voice: bool) -> list[list[str]]:
    """A header and its rows. A cell's second line is the difference, and its third the interval."""
    likeness = {"likeness": "Likeness", "likeness_short": "Short clips"} if voice else {}
    lines = [["Preset", "WER %", *likeness.values(), "RTF", "Ran out", "Verdict"]]
    for row in results["rows"]:
        if row["voice"] == voice:
            cut_off = f"\n{row['cut_off']} cut off" if row["cut_off"] else ""
            lines.append(
                [
                    f"{row['label']}\n{row['precision']}",
                    _figure(row, "wer", 100, 1),
                    *(_figure(row, name, 1, 3) for name in likeness),
                    f"{row['rtf']:.3f}",
                    f"{row['ran_out']}/{row['clips']}{cut_off}",
                    row["verdict"] or "",
                ]
            )
    return lines


def legend(results: Results) -> str:
    first = results["rows"][0]
    clips, prompts, words = (_counted(first[f"{noun}s"], noun) for noun in ("clip", "prompt", "word"))
    return (
        f"Each row: {clips} of {prompts}, {words}, heard by "
        f"{results['recogniser']}. Under a figure are its difference from {results['against']} and, with enough "
        "prompts, the 95% interval of that difference. WER is the share of words that were heard wrongly. "
        "Likeness is 1 for the very same recording. RTF is the seconds of work for a second of speech. "
        "Ran out counts the clips whose speech reached the end of its window."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _figure(row: dict[str, Any], measure: str, scale: int, digits: int) -> str:
    if row[measure] is None:
        return "-"
    lines = [f"{scale * row[measure]:.{digits}f}"]
    if difference := row["differences"].get(measure):
        value, low, high = (
            None if difference[part] is None else f"{scale * difference[part]:+z.{digits}f}"
            for part in ("value", "low", "high")
        )
        lines += [f"{value}", f"{low} to {high}"] if low else [f"{value}"]
    return "\n".join(lines)
