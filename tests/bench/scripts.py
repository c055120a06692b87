"""What reading a script's frames costs the program."""

from __future__ import annotations

from functools import partial

from measure import WORKLOADS, Bench, heading, output_of, table
from recording import smolder_record


def python_frames(bench: Bench) -> None:
    def microseconds(method: str) -> float:
        record = smolder_record(bench, "--unwind", method, "--")
        return float(output_of([*record, "/usr/bin/python3", WORKLOADS / "gaps.py"]))

    results = bench.interleave({
        f"smolder record --unwind {method}": partial(microseconds, method)
        for method in ("fp", "dwarf", "auto")
    })
    heading("The length of a sample's interrupt under 25 Python frames, which only auto reads")
    table(results, "µs")
