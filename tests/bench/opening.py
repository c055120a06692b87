"""How long a large recording takes to become a function table."""

from __future__ import annotations

import math
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from captures import INTERVAL, KINDS, capture, saved_copy
from measure import Argument, Bench, heading, run, table
from recording import COMPILE, samples

PERF_SAMPLES = 170_000
PERF_SECONDS = 10


def functions(bench: Bench, file: Path) -> list[Argument]:
    return [bench.smolder, "report", file, "--view", "functions"]


def compare(bench: Bench, title: str, commands: Mapping[str, Sequence[Argument]]) -> None:
    """The first command is the peer."""
    # Brings the input into the page cache.
    run(next(iter(commands.values())))
    results = bench.interleave({name: partial(run, command) for name, command in commands.items()})
    heading(title)
    peer = next(iter(commands))
    table({name: [cost.wall for cost in costs] for name, costs in results.items()}, "s", peer)
    table({name: [cost.peak_megabytes for cost in costs] for name, costs in results.items()}, "MB")


def perf_data(bench: Bench) -> None:
    file = bench.work / "compiler.perf.data"
    if not file.exists():
        seconds = run(COMPILE).cpu
        repeats = math.ceil(PERF_SECONDS / seconds)
        rate = str(round(PERF_SAMPLES / (repeats * seconds)))
        script = ";".join([shlex.join(map(str, COMPILE))] * repeats)
        run(["perf", "record", "-q", "-g", "-F", rate, "-o", file, "--", "sh", "-c", script])
    commands: dict[str, Sequence[Argument]] = {
        "perf report --children": ["perf", "report", "--children", "--stdio", "-g", "none", "-i", file],
        "smolder report": functions(bench, file),
    }
    if shutil.which("samply"):
        commands["samply import"] = ["samply", "import", "--save-only", "-o", "out.json", file]
    compare(bench, f"perf.data of {samples(bench, str(file)):,} samples to a function table", commands)


def syscap(bench: Bench, kinds: Sequence[str] = KINDS, millions: int = 1) -> None:
    for kind in kinds:
        file, description = capture(bench, kind, millions)
        commands: dict[str, Sequence[Argument]] = {
            "cksum": ["cksum", file],
            "smolder report": functions(bench, file),
        }
        compare(bench, f"{file.name} to a function table: {description}", commands)


def own_files(bench: Bench) -> None:
    """Beside one raw read of the same samples."""
    for millions in (3, 10):
        file, description = capture(bench, "random", millions)
        seconds = millions * 10**6 * INTERVAL / 10**9
        report: list[Argument] = [bench.smolder, "report", saved_copy(bench, file)]
        most = ["--from", str(seconds * 0.05), "--to", str(seconds * 0.95)]
        commands: dict[str, Sequence[Argument]] = {
            "cksum of the .syscap": ["cksum", file],
            "callgraph": [*report, "--view", "callgraph"],
            "callgraph of 90% of the time": [*report, "--view", "callgraph", *most],
            "function table": [*report, "--view", "functions"],
            "summary": report,
        }
        compare(bench, f"From a .smolder file: {description}", commands)
