"""Write the figures in results/ into the docs: python -m tools.update_docs.

Each block between `<!-- results:NAME -->` and `<!-- /results -->` is replaced by the function of that name.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from echo_cpu.bench.speed import chart, results
from echo_cpu.bench.speed.cases import RECIPE
from echo_cpu.bench.speed.report import Run, markdown_table, method, yardstick
from echo_cpu.bench.speed.workload import TEXTS

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
BLOCK = re.compile(r"(<!-- results:(\w+) -->\n).*?(<!-- /results -->)", re.DOTALL)


def _read(name: str) -> Any:
    return json.loads((RESULTS / name).read_text(encoding="utf-8"))


def _machines() -> list[dict[str, Any]]:
    return [results.load(path) for path in sorted(RESULTS.glob("*-threads-*.json"))]


def _runs(*presets: str) -> Iterator[tuple[dict[str, Any], Run]]:
    """Those that have a row for each of these presets, with their machine's record."""
    for record in _machines():
        for run in record["runs"]:
            if set(presets) <= {row["preset"] for row in run["rows"]}:
                yield record, run


def _name(record: dict[str, Any]) -> str:
    return f"{results.instructions(record['machine'])}, {record['machine']['threads']} cores"


def headline() -> str:
    lines = [["Xeon server", "Against", *(f"{name.title()} text" for name in TEXTS)]]
    for record, run in _runs("fast", RECIPE):
        for device, opponent in (("cpu", "the recipe"), ("hybrid", "upstream's hybrid")):
            rows = {row["text"]: row for row in run["rows"] if (row["preset"], row["device"]) == ("fast", device)}
            cells = dict.fromkeys(TEXTS, "")
            for text, row in rows.items():
                if other := yardstick(run, row):
                    cells[text] = f"RTF {row['rtf']:.2f}, {other['rtf'] / row['rtf']:.1f}x"
            if rows:
                gpu = f", with an {record['machine']['gpu']}" if device == "hybrid" else ""
                lines.append([_name(record) + gpu, opponent, *cells.values()])
    return markdown_table(lines)


def speed() -> str:
    sections = []
    for record in _machines():
        runs = [run for run in record["runs"] if all(row["preset"] != "turbo" for row in run["rows"])]
        heading = f"### {results.title(record['machine'])}"
        sections += [heading, *map(results.describe, runs)] if runs else []
    return "\n\n".join(sections)


def parts() -> str:
    columns = {
        _name(record): {name: value for part in record["parts"].values() for name, value in part.items()}
        for record in _machines()
        if "parts" in record
    }
    names = dict.fromkeys(name for figures in sorted(columns.values(), key=len, reverse=True) for name in figures)
    rows = [[name, *(f"{c[name]:.4g}" if name in c else "" for c in columns.values())] for name in names]
    return markdown_table([["", *columns], *rows])


def turbo() -> str:
    record, run = next(_runs("clone-safe", "turbo"))
    rows = {(row["preset"], row["text"]): row for row in run["rows"]}
    accuracy, heard = record["parts"]["accuracy"], _read("quality-demo.json")["rows"]
    lines = [["Preset", *(f"RTF, {name}" for name in TEXTS), "One pass", "With outliers", "Demo WER"]]
    for preset, precision in (("clone-safe", "auto"), ("turbo", "int8")):
        wer = next(row["wer"] for row in heard if row["preset"] == preset and row["voice"])
        lines.append(
            [
                f"`{preset}` ({rows[preset, 'short']['precision']})",
                *(f"{rows[preset, text]['rtf']:.2f}" for text in TEXTS),
                *(f"{accuracy[f'{name}, {precision} (dB)']:.0f} dB" for name in ("One pass", "One pass with outliers")),
                f"{wer:.1%}",
            ]
        )
    gains = (f"{rows['clone-safe', text]['rtf'] / rows['turbo', text]['rtf']:.2f}x" for text in TEXTS)
    lines.append(["Speed-up", *gains, "", "", ""])
    how = f"{results.title(record['machine'])}. {method(run)} Timings per row: {len(run['rows'][0]['repeats'])}."
    return f"{markdown_table(lines)}\n\n    {run['command']}\n\n{how}"


def server() -> str:
    run = _read("server.json")
    checks, memory = {name: check["value"] for name, check in run["checks"].items()}, run["rounds"]
    third = memory[len(memory) // 3]["server_rss_mib"]
    overhead = f"{checks['server_over_library_time']:.3f} (standard error {run['time_ratio_standard_error']:.3f})"
    lines = [
        [f"Demo model, {_name(run)}", ""],
        ["Requests, and hang-ups among them", f"{run['requests']}, {run['hang_ups']}"],
        ["Wrong replies, and failed ones", f"{checks['wrong_replies']}, {checks['failed_replies']}"],
        ["The server's time over the library's", overhead],
        ["Memory after a third of them, and at the end", f"{third:.0f} MiB, {memory[-1]['server_rss_mib']:.0f} MiB"],
    ]
    return markdown_table(lines)


def reading() -> str:
    run = _read("reading.json")
    share = run["checks"]["preparing_over_speaking"]["ratio"]
    lines = [
        [f"Demo model, {_name(run)}", ""],
        *([f"First audio, {name.replace('_', ' ')}", f"{s:.2f} s"] for name, s in run["first_audio_seconds"].items()),
        *([f"Preparing {row['bytes'] / 1e6:.0f} MB", f"{row['seconds']:.1f} s"] for row in run["prepared"]),
        ["Preparing, as a share of speaking", f"{share:.2%}"],
        *([f"Peak memory for {row['bytes']:,} bytes", f"{row['peak_rss_mib']:.0f} MiB"] for row in run["spoken"]),
    ]
    return markdown_table(lines)


BLOCKS: dict[str, Callable[[], str]] = {f.__name__: f for f in (headline, speed, parts, turbo, server, reading)}


def pages() -> dict[Path, str]:
    """What each page should say."""
    return {
        path: BLOCK.sub(lambda block: f"{block[1]}{BLOCKS[block[2]]()}\n{block[3]}", path.read_text(encoding="utf-8"))
        for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    }


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    panels = [(results.title(record["machine"]), run) for record, run in _runs("fast", RECIPE)]
    chart.draw(panels, ROOT / "docs/speed.png")


if __name__ == "__main__":
    main()
