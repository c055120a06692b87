"""How often `diff --fail-above 5` is wrong."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from measure import WORKLOADS, Bench, heading, row, run

KINDS = {
    "steady": "work that is timed by the CPU clock, as on a steady machine",
    "cpu": "a fixed amount of arithmetic",
    "memory": "a fixed number of reads from 64 MB",
}
ROUNDS_PER_RUN = 10

Sides = tuple[Sequence[Path], Sequence[Path]]


def rates(bench: Bench) -> None:
    program = bench.work / "sacks"
    run(["gcc", "-O2", "-o", program, WORKLOADS / "sacks.c"])
    for kind, description in KINDS.items():
        heading(f"Failures of diff --fail-above 5 on {description}")
        same: list[Path] = []
        slower: list[Path] = []
        for number in range(bench.runs * ROUNDS_PER_RUN):
            for files, extra in ((same, "0"), (slower, "10")):
                files.append(bench.work / f"gate-{extra}-{number}.smolder")
                run([bench.smolder, "record", "-fo", files[-1], program, kind, "1000", extra])

        # Each comparison starts one round after the last, so they share runs.
        fives = [(same[at : at + 5], slower[at : at + 5]) for at in range(len(same) - 4)]
        tens = [same[at : at + 10] for at in range(len(same) - 9)]
        apart = [(same[at : at + 5], slower[at + 5 : at + 10]) for at in range(len(tens))]
        show(bench, "10% slower, five a side in turns", fives)
        show(bench, "10% slower, five and then five", apart)
        show(bench, "10% slower, one run a side", [([a], [b]) for a, b in zip(same, slower)])
        show(bench, "unchanged, five a side in turns", [(it[::2], it[1::2]) for it in tens])
        show(bench, "unchanged, five and then five", [(it[:5], it[5:]) for it in tens])
        show(bench, "unchanged, one run a side", [([a], [b]) for a, b in pairwise(same)])


def show(bench: Bench, name: str, comparisons: Sequence[Sides]) -> None:
    failures = 0
    doubts = 0
    for before, after in comparisons:
        sides: list[str | Path] = ["--before", *before, "--after", *after]
        command: list[str | Path] = [bench.smolder, "diff", "--fail-above", "5", *sides]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
        if outcome.returncode > 1:
            raise SystemExit(outcome.stderr)
        failures += outcome.returncode
        doubts += "cannot tell" in outcome.stderr
    count = len(comparisons)
    row(name, [100 * failures / count], f"% of {count}, and {doubts} said that they cannot tell")
