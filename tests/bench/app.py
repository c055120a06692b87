"""How long the app takes to show things, by its own `SMOLDER_TIMINGS` lines."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from captures import KINDS, capture, saved_copy
from measure import WORKLOADS, Argument, Bench, heading, row

WIDTH, HEIGHT = 1280, 800
# Inside the folded timeline, while no banner is shown above it.
TIMELINE_LEFT, TIMELINE_RIGHT, TIMELINE_Y = 404, WIDTH - 5, 80
SELECTION_STAGES = {
    "rows-ready": "selecting 90% of the time, to the first rows",
    "rows-painted": "the same, until they are painted",
    "selection-painted": "the same, with the function list",
}
BUSY_SECONDS = 20
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Timing:
    ended: float
    """On the clock of `time.monotonic`."""
    event: str
    milliseconds: float


@dataclass
class App:
    process: subprocess.Popen[bytes]
    environment: dict[str, str]
    log: Path
    launched: float

    def timings(self, since: float) -> list[Timing]:
        whole_lines = self.log.read_text().split("\n")[:-1]
        lines = [line.split() for line in whole_lines if line.startswith("timing ")]
        timings = [Timing(float(words[1]), words[2], float(words[3])) for words in lines]
        return [timing for timing in timings if timing.ended >= since]

    def wait_for(self, event: str, since: float) -> Timing:
        while time.monotonic() < since + PATIENCE_SECONDS and self.process.poll() is None:
            for timing in self.timings(since):
                if timing.event == event:
                    return timing
            time.sleep(0.05)
        raise SystemExit(f"the app never reported {event}:\n{self.log.read_text()[-2000:]}")

    def settle(self) -> None:
        """Waits for half a second without work."""
        while True:
            time.sleep(0.5)
            last = self.timings(self.launched)[-1]
            jobs = [it.event for it in self.timings(0) if it.event in ("busy", "settled")]
            if jobs[-1:] != ["busy"] and last.ended < time.monotonic() - 0.4:
                return

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def do(self, words: str) -> float:
        """Runs xdotool, and returns when that began."""
        start = time.monotonic()
        subprocess.run(["xdotool", *words.split()], env=self.environment, check=True)
        return start

    def frames(self, since: float, *events: str) -> list[float]:
        """Our own milliseconds in each frame. The last of `events` ends a frame."""
        self.settle()
        frames, work = [], 0.0
        for timing in self.timings(since):
            work += timing.milliseconds if timing.event in events else 0
            if timing.event == events[-1]:
                frames.append(work)
                work = 0
        return frames


@contextmanager
def running(command: Sequence[Argument], **environment: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def desktop() -> Iterator[str]:
    """A private screen with a window manager. Gives its DISPLAY."""
    screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
    with running(["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", *screen]) as xvfb:
        assert xvfb.stdout
        display = f":{xvfb.stdout.readline().decode().strip()}"
        with running(["openbox", "--startup", "echo ready"], DISPLAY=display) as manager:
            assert manager.stdout
            manager.stdout.readline()
            yield display


@contextmanager
def launch(bench: Bench, display: str, *arguments: Argument, **variables: str) -> Iterator[App]:
    with tempfile.TemporaryDirectory() as settings, open("app.log", "wb") as log:
        environment = os.environ | {
            "DISPLAY": display,
            "GDK_BACKEND": "x11",
            "GSK_RENDERER": "cairo",
            "GTK_A11Y": "none",
            "GSETTINGS_BACKEND": "memory",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "XDG_CONFIG_HOME": settings,
            "SMOLDER_TIMINGS": "1",
            **variables,
        }
        command, launched = [bench.programs / "smolder-gui", *arguments], time.monotonic()
        with subprocess.Popen(command, env=environment, stderr=log) as process:
            try:
                yield App(process, environment, Path("app.log"), launched)
            finally:
                process.terminate()


def select_most(app: App) -> list[float]:
    margin = (TIMELINE_RIGHT - TIMELINE_LEFT) // 20
    start, end = TIMELINE_LEFT + margin, TIMELINE_RIGHT - margin
    asked = app.do(
        f"mousemove {start} {TIMELINE_Y} mousedown 1 sleep 0.2 mousemove {end} {TIMELINE_Y}"
    )
    waits = [app.wait_for(event, asked).milliseconds for event in SELECTION_STAGES]
    app.do("mouseup 1")
    return waits


def pan_timeline(app: App) -> list[float]:
    keys = "ctrl+l plus plus" + " ctrl+Right" * 8 + " ctrl+Left" * 16 + " 0"
    return app.frames(app.do(f"key --delay 60 {keys}"), "timeline-track", "timeline-frame")


def explore_flamegraph(app: App) -> list[float]:
    start = app.do("key alt+2")
    app.settle()
    spots = [(220 + 50 * step, HEIGHT - 100 - 20 * (step % 8)) for step in range(20)]
    hover = "".join(f"mousemove {x} {y} sleep 0.05 " for x, y in spots)
    in_and_out = "click 1 sleep 0.2 key Escape sleep 0.2"
    zoom = "".join(f"mousemove {x} {y} {in_and_out} " for x, y in spots[::4])
    app.do(hover + zoom)
    return app.frames(start, "flamegraph-layout", "flamegraph-frame")


def viewing(bench: Bench, file: Path) -> None:
    """Opens a file, selects most of it, pans its timeline and explores its flamegraph."""
    opening, memory, selecting, panning, exploring = [], [], [], [], []
    with desktop() as display:
        for _ in range(bench.runs):
            with launch(bench, display, file) as app:
                opening.append(app.wait_for("recording-painted", app.launched).ended - app.launched)
                app.settle()
                memory.append(app.peak_megabytes())
                app.do("key alt+3")
                app.settle()
                selecting.append(select_most(app))
                panning.append(max(pan_timeline(app)))
                exploring.append(max(explore_flamegraph(app)))
    heading(f"The app on {file.name}")
    row("launch to visible overview", opening, "s")
    row("memory by then", memory, "MB")
    for title, waits in zip(SELECTION_STAGES.values(), zip(*selecting)):
        row(title, waits, "ms")
    row("timeline pan, slowest frame", panning, "ms")
    row("flamegraph hover and zoom, slowest frame", exploring, "ms")


def large_recordings(bench: Bench) -> None:
    for kind in KINDS:
        file, _ = capture(bench, kind)
        viewing(bench, file)
        viewing(bench, saved_copy(bench, file))


def own_files(bench: Bench) -> None:
    for millions in (1, 10):
        viewing(bench, saved_copy(bench, capture(bench, "random", millions)[0]))


def stopping(bench: Bench) -> None:
    """Records the whole system while every CPU compiles."""
    compiler = f"g++ -O2 -c -o /dev/null '{WORKLOADS / 'compile.cc'}'"
    load = ["timeout", str(BUSY_SECONDS), "sh", "-c", f"while {compiler}; do :; done"]
    waits = []
    with desktop() as display:
        for _ in range(bench.runs):
            with launch(bench, display) as app, ExitStack() as loads:
                app.wait_for("window-painted", app.launched)
                app.settle()
                app.wait_for("recording-started", app.do("key ctrl+r"))
                for _ in range(os.cpu_count() or 1):
                    loads.enter_context(subprocess.Popen(load))
                loads.close()
                stopped = app.do("key ctrl+r")
                waits.append(app.wait_for("recording-painted", stopped).ended - stopped)
    heading(f"The app after {BUSY_SECONDS} s of a busy system")
    row("Stop to visible overview", waits, "s")
