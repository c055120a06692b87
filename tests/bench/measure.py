"""Runs commands, measures them, and prints the results beside a peer's."""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Argument = str | Path
Value = TypeVar("Value")

CHECKOUT = Path(__file__).resolve().parents[2]
WORKLOADS = CHECKOUT / "tests" / "workloads"


@dataclass(frozen=True)
class Bench:
    """What every benchmark is given."""

    programs: Path
    """The folder that holds a release build."""
    work: Path
    """For inputs and outputs. Large inputs are kept there between runs."""
    runs: int
    minutes: float
    """For a benchmark that watches one long run."""

    @property
    def smolder(self) -> Path:
        return self.programs / "smolder"

    def interleave(self, contenders: Mapping[str, Callable[[], Value]]) -> dict[str, list[Value]]:
        """Takes turns, so that drift in the machine's speed falls on all alike."""
        results: dict[str, list[Value]] = {name: [] for name in contenders}
        for _ in range(self.runs):
            for name, contender in contenders.items():
                results[name].append(contender())
        return results


@dataclass(frozen=True)
class Cost:
    """Of a command and the descendants that it waited for."""

    wall: float
    cpu: float
    peak_megabytes: float


def run(command: Sequence[Argument], output: Path | None = None) -> Cost:
    """Runs a command that must succeed, with its standard output going to `output`."""
    with open(output or os.devnull, "wb") as stdout, tempfile.TemporaryFile() as stderr:
        start = time.monotonic()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            stderr.seek(0)
            words = " ".join(map(str, command))
            raise SystemExit(f"{words} failed:\n{stderr.read().decode(errors='replace')}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def output_of(command: Sequence[Argument]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def heading(title: str) -> None:
    print(f"\n{title}", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def row(name: str, values: Sequence[float], unit: str, peer: Sequence[float] = ()) -> None:
    """Prints a median and a range and, given a peer's values, the ratio of the medians."""
    median = statistics.median(values)
    spread = f"({figure(min(values))} to {figure(max(values))})" if len(values) > 1 else ""
    base = statistics.median(peer) if peer else 0
    ratio = f"{median / base:.3g}×" if base else ""
    print(f"  {name:<44}{figure(median):>9} {unit:<10}{spread:<22}{ratio}".rstrip(), flush=True)


def table(results: Mapping[str, Sequence[float]], unit: str, peer: str | None = None) -> None:
    """Prints a row for each contender, with ratios to the one called `peer`."""
    for name, values in results.items():
        row(name, values, unit, results[peer] if peer and name != peer else ())
