"""What watching a recording costs, and what the app's default sources cost."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from flight_recorder import read
from measure import Argument, Bench, heading, row, run, table
from recording import COMPILE, cpu_time, private_daemon, smolder_record

import app

WARM_UP_SECONDS = 5
MEASURED_SECONDS = 20
VIEWS = {"the app, with the pad": "true", "the app, with the live view": "false"}


@contextmanager
def compiling() -> Iterator[None]:
    """Keeps every CPU busy with short-lived processes."""
    loop = ["sh", "-c", 'while "$@"; do :; done', "-", *COMPILE]
    loads = [subprocess.Popen(loop, start_new_session=True) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for load in loads:
            os.killpg(load.pid, signal.SIGTERM)
            load.wait()


def percent_of_core(pid: int) -> float:
    time.sleep(WARM_UP_SECONDS)
    before = cpu_time(pid)
    time.sleep(MEASURED_SECONDS)
    return 100 * (cpu_time(pid) - before) / MEASURED_SECONDS


def command_cost(command: Sequence[Argument], on_terminal: bool = False) -> float:
    """The terminal's other end is emptied by `cat`, whose time does not count."""
    with ExitStack() as stack:
        streams = subprocess.DEVNULL
        if on_terminal:
            emulator, streams = os.openpty()
            quiet = subprocess.DEVNULL
            stack.enter_context(subprocess.Popen("cat", stdin=emulator, stdout=quiet, stderr=quiet))
            stack.callback(os.close, emulator)
            stack.callback(os.close, streams)
        environment = os.environ | {"TERM": "xterm"}
        process = stack.enter_context(
            subprocess.Popen(command, env=environment, stdin=streams, stdout=streams, stderr=streams)
        )
        stack.callback(process.terminate)
        return percent_of_core(process.pid)


@contextmanager
def desktop_with_buses(bench: Bench) -> Iterator[dict[str, str]]:
    """A screen, a session bus, a system bus and an idle GTK program. Gives their variables."""
    session_bus = ["dbus-daemon", "--session", "--nofork", "--print-address"]
    with (
        app.desktop() as display,
        private_daemon(bench) as (_, system),
        app.running(session_bus) as session,
    ):
        assert session.stdout
        variables = {
            "DISPLAY": display,
            "DBUS_SYSTEM_BUS_ADDRESS": system["DBUS_SYSTEM_BUS_ADDRESS"],
            "DBUS_SESSION_BUS_ADDRESS": session.stdout.readline().decode().strip(),
        }
        with app.running(["gtk4-demo"], GSK_RENDERER="cairo", GTK_A11Y="none", **variables):
            time.sleep(WARM_UP_SECONDS)
            yield variables


@contextmanager
def recording_app(bench: Bench, variables: dict[str, str], pad: str) -> Iterator[app.App]:
    """One click on Record to Memory. As root, the collector runs in the app's own process."""
    with tempfile.TemporaryDirectory() as settings:
        Path(settings, "smolder").mkdir()
        Path(settings, "smolder/app.ini").write_text(f"[recording]\npad={pad}\n")
        display = variables["DISPLAY"]
        with app.launch(bench, display, XDG_CONFIG_HOME=settings, **variables) as running:
            running.wait_for("window-painted", running.launched)
            running.settle()
            running.wait_for("recording-started", running.do("key ctrl+r"))
            yield running


def app_cost(bench: Bench, variables: dict[str, str], pad: str) -> float:
    with recording_app(bench, variables, pad) as running:
        return percent_of_core(running.process.pid)


def app_costs(bench: Bench, variables: dict[str, str]) -> dict[str, list[float]]:
    costs = {name: partial(app_cost, bench, variables, pad) for name, pad in VIEWS.items()}
    return bench.interleave(costs)


def excess(results: dict[str, list[float]]) -> None:
    """Prints every contender, and then what the others cost beyond the first."""
    table(results, "% of core")
    (_, base), *others = results.items()
    for name, values in others:
        row(f"{name}: beyond that", [a - b for a, b in zip(values, base)], "% of core")


def live_views(bench: Bench) -> None:
    top: list[Argument] = [bench.smolder, "top"]
    record = smolder_record(bench, "--keep-last", "5", "--no-counters")
    with compiling():
        heading("Watching the whole system in a terminal, while every CPU compiles")
        excess(bench.interleave({
            "smolder record": partial(command_cost, record),
            "smolder top, to a pipe": partial(command_cost, top),
            "smolder top, on a terminal": partial(command_cost, top, on_terminal=True),
        }))
    with desktop_with_buses(bench) as variables, compiling():
        heading("The same in the app, drawn in software")
        excess(app_costs(bench, variables))


def ten_minutes(bench: Bench, variables: dict[str, str], state: str) -> None:
    seconds = bench.minutes * 60
    with recording_app(bench, variables, pad="false") as running:
        time.sleep(WARM_UP_SECONDS)
        first = read(running.process.pid, 0).megabytes
        time.sleep(seconds)
        growth = read(running.process.pid, seconds).megabytes - first
    row(f"{state}, from {bench.minutes:g} minutes", [first + growth * 600 / seconds], "MB")


def app_defaults(bench: Bench) -> None:
    def compile_time(pad: str | None) -> float:
        with ExitStack() as stack:
            if pad:
                stack.enter_context(recording_app(bench, variables, pad))
                time.sleep(WARM_UP_SECONDS)
            return run(COMPILE).wall

    with desktop_with_buses(bench) as variables:
        heading("Wall time of g++ on compile.cc, with the app's default sources")
        contenders = {"alone": None, **VIEWS}
        times = {name: partial(compile_time, pad) for name, pad in contenders.items()}
        table(bench.interleave(times), "s", peer="alone")
        heading("Their CPU time on an idle desktop")
        table(app_costs(bench, variables), "% of core")
        heading("The app's memory after ten minutes, scaled from a run of --minutes")
        ten_minutes(bench, variables, "idle")
        with compiling():
            ten_minutes(bench, variables, "every CPU compiling")
