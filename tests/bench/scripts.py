"""What reading a script's frames costs the program."""

from __future__ import annotations

from functools import partial

from measure import WORKLOADS, Bench, heading, output_of, table
from recording import smolder_record


def interrupts(bench: Bench, frames: str, program: str, workload: str) -> None:
    def microseconds(method: str) -> float:
        record = smolder_record(bench, "--unwind", method, "--")
        return float(output_of([*record, program, WORKLOADS / workload]))

    results = bench.interleave({
        f"smolder record --unwind {method}": partial(microseconds, method)
        for method in ("fp", "dwarf", "auto")
    })
    heading(f"The length of a sample's interrupt under {frames} frames, which only auto reads")
    table(results, "µs")


def python_frames(bench: Bench) -> None:
    interrupts(bench, "25 Python", "/usr/bin/python3", "gaps.py")


def jit_frames(bench: Bench) -> None:
    interrupts(bench, "50 JavaScript", "node", "gaps.js")
    interrupts(bench, "50 Java", "java", "Gaps.java")
