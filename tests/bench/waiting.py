"""How long it takes to explain a wait."""

from __future__ import annotations

from measure import Bench, heading, output_of, row


def critical_path(bench: Bench) -> None:
    program = bench.programs / "examples" / "critical_path"
    runs = [[float(word) for word in output_of([program]).split()] for _ in range(bench.runs)]
    heading("The critical path of one second among a million waits (the goal is under 100 ms)")
    row("the first question", [first for first, _ in runs], "ms")
    row("a later one", [later for _, later in runs], "ms")
