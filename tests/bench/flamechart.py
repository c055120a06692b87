"""How long the flame chart takes to appear, and to draw while it is panned and zoomed."""

from __future__ import annotations

import statistics
from pathlib import Path

from captures import KINDS, capture, saved_copy
from measure import Bench, heading, row

from app import HEIGHT, WIDTH, App, desktop, launch

# Each step halves the time in sight, down to single samples that are many pixels wide.
ZOOM_STEPS = 16


def explore(app: App) -> list[float]:
    """Pans at every zoom with the pointer over the stacks. Gives our milliseconds in each frame."""
    start = app.do(f"mousemove {WIDTH * 2 // 3} {HEIGHT // 2} click 1 key Escape")
    keys = " plus ctrl+Right ctrl+Right ctrl+Left" * ZOOM_STEPS + " minus" * ZOOM_STEPS
    app.do(f"key --delay 60{keys}")
    return app.frames(start, "flamechart-layout", "flamechart-frame")


def measure(bench: Bench, file: Path) -> None:
    opening, memory, usual, slowest = [], [], [], []
    with desktop() as display:
        for _ in range(bench.runs):
            with launch(bench, display, "--page", "flamechart", file) as app:
                opening.append(app.wait_for("recording-painted", app.launched).ended - app.launched)
                app.settle()
                memory.append(app.peak_megabytes())
                frames = explore(app)
                usual.append(statistics.median(frames))
                slowest.append(max(frames))
    heading(f"The flame chart of {file.name}")
    row("launch to visible chart", opening, "s")
    row("memory by then", memory, "MB")
    row("pan and zoom, median frame", usual, "ms")
    row("pan and zoom, slowest frame", slowest, "ms")


def panning_and_zooming(bench: Bench) -> None:
    for kind in KINDS:
        measure(bench, saved_copy(bench, capture(bench, kind)[0]))
