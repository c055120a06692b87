"""Runs Smolder beside its peers. Needs root and a quiet machine; docs/performance.md explains."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import allocations
import flamechart
import flight_recorder
import gate
import live
import opening
import recording
import scripts
import sources
import syscalls
import tracing
import unwinding
import waiting
from measure import CHECKOUT, Bench

import app

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "cpu": recording.profiler_cpu,
    "deep-cpu": unwinding.deep_cpu,
    "complete-stacks": unwinding.completeness,
    "slowdown": recording.slowdown,
    "interruptions": recording.interruptions,
    "python-frames": scripts.python_frames,
    "jit-frames": scripts.jit_frames,
    "idle": recording.idle,
    "switches": recording.switches,
    "short-runs": recording.short_runs,
    "replay": recording.replay,
    "flight-recorder": flight_recorder.memory,
    "critical-path": waiting.critical_path,
    "syscalls": syscalls.small_reads,
    "gate": gate.rates,
    "bus": sources.bus,
    "tracks": sources.tracks,
    "perf-data": opening.perf_data,
    "syscap": opening.syscap,
    "syscap-10m": partial(opening.syscap, kinds=("repeated", "random"), millions=10),
    "smolder": opening.own_files,
    "allocations": allocations.slowdown,
    "tracing": tracing.probes,
    "app": app.large_recordings,
    "app-flamechart": flamechart.panning_and_zooming,
    "app-smolder": app.own_files,
    "app-stop": app.stopping,
    "app-defaults": live.app_defaults,
    "live": live.live_views,
}


def main() -> None:
    target = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target"))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=5, help="of each contender (default: 5)")
    parser.add_argument("--programs", type=Path, default=target / "release")
    parser.add_argument("--work", type=Path, default=target / "bench")
    parser.add_argument(
        "--minutes", type=float, default=5, help="how long flight-recorder runs (default: 5)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")

    bench = Bench(
        arguments.programs.resolve(), arguments.work.resolve(), arguments.runs, arguments.minutes
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    os.chdir(bench.work)
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
