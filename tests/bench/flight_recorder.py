"""The memory of a whole-system flight recorder, while processes, code and texts come and go."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from measure import WORKLOADS, Bench, heading, output_of, row, run
from recording import smolder_record

KEPT_SECONDS = "30"
PRINTED_STEPS = 20


@dataclass(frozen=True)
class Reading:
    seconds: float
    megabytes: float
    peak_megabytes: float
    descriptors: int
    own_cpu: float


def read(pid: int, seconds: float) -> Reading:
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    resident, peak = (int(status[key].split()[0]) * 1024 / 1e6 for key in ("VmRSS", "VmHWM"))
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    own_cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Reading(seconds, resident, peak, len(os.listdir(process / "fd")), own_cpu)


def watch(pid: int, seconds: int) -> list[Reading]:
    """Takes a reading each second, and prints the median of each stretch."""
    start = time.monotonic()
    step = max(1, seconds // PRINTED_STEPS)
    readings: list[Reading] = []
    for second in range(1, seconds + 1):
        time.sleep(max(0, start + second - time.monotonic()))
        readings.append(read(pid, time.monotonic() - start))
        if second % step == 0:
            row(f"resident, up to {second} s", [it.megabytes for it in readings[-step:]], "MB")
    return readings


def memory(bench: Bench) -> None:
    libraries = output_of(["pkg-config", "--cflags", "--libs", "sysprof-capture-4"]).split()
    flags = ["-O1", "-g", "-pthread", "-fno-stack-protector"]
    run(["gcc", *flags, "-o", "churn", WORKLOADS / "churn.c", *libraries])
    seconds = round(bench.minutes * 60)
    # The embedded sampler puts the collector's memory into the same process.
    options = ["--sampler", "embedded", "--all", "--keep-last", KEPT_SECONDS]
    heading(f"smolder record {' '.join(options)}, for {seconds} s of churn.c")
    command = smolder_record(bench, *options, "--", "./churn", str(seconds + 3))
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as recorder:
        try:
            readings = watch(recorder.pid, seconds)
        except KeyError:
            raise SystemExit("The recorder ended early.") from None
    if recorder.returncode != 0:
        raise SystemExit(f"The recorder failed with status {recorder.returncode}.")

    late = readings[len(readings) // 2 :]
    sizes = [it.megabytes for it in late]
    slope, _ = statistics.linear_regression([it.seconds / 3600 for it in late], sizes)
    row("peak, without the final writing", [readings[-1].peak_megabytes], "MB")
    row("resident in the second half", sizes, "MB")
    row("its slope", [slope], "MB/hour")
    row("descriptors in the second half", [it.descriptors for it in late], "")
    row("the recorder's CPU", [100 * readings[-1].own_cpu / readings[-1].seconds], "% of one")
    info = json.loads(output_of([bench.smolder, "info", "--json", "out.smolder"]))
    row("samples kept", [info["samples"]], "")
