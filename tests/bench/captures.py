"""Builds large Sysprof captures from real recordings of the C++ compiler."""

from __future__ import annotations

import gzip
import itertools
import json
import os
import random
import struct
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measure import WORKLOADS, Bench, output_of, run
from recording import COMPILE

Stack = Sequence[int]
"""Function numbers, root first."""

KINDS = ("repeated", "long", "random")
MEAN_DEPTH = 40
LONG_RATE = 6000
LEVELS = ("-O2", "-O0", "-O1", "-Os", "-O3")

PID = 4242
START = 10**9
INTERVAL = 10**6
CODE = 0x400000
FUNCTION_SIZE = 256
USER_MARKER = 2**64 - 512
SAMPLE, MAP, PROCESS, FILE_CHUNK = 2, 3, 4, 13


def compiler_stacks(bench: Bench) -> tuple[list[str], list[Stack]]:
    """The names, and the stacks in order of time, of one run of cc1plus."""
    recording = bench.work / "compiler.smolder"
    if not recording.exists():
        run([bench.smolder, "record", "-o", recording, "--", *COMPILE])
    export = output_of([bench.smolder, "export", recording, "--format=firefox", "--no-inline"])
    thread = max(json.loads(export)["threads"], key=lambda thread: thread["samples"]["length"])
    names = [thread["stringArray"][name] for name in thread["funcTable"]["name"]]
    paths: list[Stack] = []
    for prefix, frame in zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"]):
        paths.append([*(() if prefix is None else paths[prefix]), thread["frameTable"]["func"][frame]])
    return names, [paths[stack] for stack in thread["samples"]["stack"] if stack is not None]


def random_walk(real: Sequence[Stack], mean_depth: float) -> Iterator[bytes]:
    """Samples with the real calls, and the real spread of depths around `mean_depth`.

    Each step leaves the last stack in its inner half.
    """
    chance = random.Random(1)
    calls = defaultdict(set)
    for stack in real:
        for caller, callee in itertools.pairwise(stack):
            calls[caller].add(callee)
    anything = sorted(calls)
    callees = {caller: sorted(called) for caller, called in calls.items()}
    scale = mean_depth * len(real) / sum(map(len, real))
    path = list(real[0])
    sites = [call_site(*call) for call in itertools.pairwise(path)]
    for number, depth in enumerate(itertools.cycle([round(len(it) * scale) for it in real])):
        del path[chance.randint((depth + 1) // 2 or 1, max(depth - 1, 1)) :]
        del sites[len(path) - 1 :]
        while len(path) < depth:
            choices = callees.get(path[-1], anything)
            callee = choices[int(chance.random() * len(choices))]
            sites.append(call_site(path[-1], callee))
            path.append(callee)
        yield sample_body(sites, path[-1], number)


def mostly_new(bodies: Iterator[bytes]) -> Iterator[bytes]:
    """Two samples in three have a stack of their own. The others repeat an earlier one."""
    chance = random.Random(2)
    seen: set[int] = set()
    earlier: deque[bytes] = deque(maxlen=1000)
    for body in bodies:
        if hash(body) not in seen:
            seen.add(hash(body))
            earlier.append(body)
            yield body
            if len(seen) % 2 == 0:
                yield chance.choice(earlier)


def distinct(real: Sequence[Stack]) -> Iterator[bytes]:
    """Leaving out repeats changes the mean depth, so trials find the one to aim at."""
    aim = float(MEAN_DEPTH)
    for _ in range(2):
        trial = list(itertools.islice(mostly_new(random_walk(real, aim)), 200_000))
        aim *= MEAN_DEPTH * len(trial) / sum(len(body) // 8 - 2 for body in trial)
    return mostly_new(random_walk(real, aim))


def repeated(real: Sequence[Stack]) -> Iterator[bytes]:
    sites = ([call_site(*call) for call in itertools.pairwise(stack)] for stack in real)
    bodies = map(sample_body, sites, (stack[-1] for stack in real), itertools.count())
    return itertools.cycle(bodies)


def header(end: int) -> bytes:
    return struct.pack("<IBB2x64sqq168x", 0xFDCA975E, 1, 1, b"2026-01-01T00:00:00Z", START, end)


def frame(kind: int, time: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<HhiqB7x", 24 + len(body), 0, PID, time, kind) + body


def call_site(caller: int, callee: int) -> bytes:
    """A caller's address depends on whom it calls."""
    address = CODE + caller * FUNCTION_SIZE + 1 + callee % (FUNCTION_SIZE - 1)
    return address.to_bytes(8, "little")


def sample_body(sites: Sequence[bytes], leaf: int, number: int) -> bytes:
    address = CODE + leaf * FUNCTION_SIZE + 4 * (number % 16)
    start = struct.pack("<H2xiQQ", len(sites) + 2, PID, USER_MARKER, address)
    return start + b"".join(reversed(sites))


def bundle(names: Sequence[str]) -> bytes:
    """Whole functions, compressed, as current Sysprof writes them."""
    records, texts = bytearray(), bytearray()
    for number, name in enumerate(names):
        start, offset = CODE + number * FUNCTION_SIZE, (len(names) + 1) * 32 + len(texts)
        records += struct.pack("<QQIII4x", start, start + FUNCTION_SIZE, PID, offset, 0)
        texts += name.encode() + b"\0"
    return gzip.compress(records + bytes(32) + texts)


def write(path: Path, names: Sequence[str], bodies: Iterable[bytes], count: int) -> None:
    end = START + count * INTERVAL
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(header(end))
        file.write(frame(PROCESS, START, b"cc1plus\0"))
        extent = struct.pack("<4Q", CODE, CODE + len(names) * FUNCTION_SIZE, 0, 0)
        file.write(frame(MAP, START, extent + b"/usr/libexec/cc1plus\0"))
        for time, body in zip(range(START, end, INTERVAL), bodies):
            file.write(frame(SAMPLE, time, body))
        symbols = bundle(names)
        for at in range(0, len(symbols), 32768):
            chunk, is_last = symbols[at : at + 32768], at + 32768 >= len(symbols)
            heading = struct.pack("<BxH256s", is_last, len(chunk), b"__symbols__.gz")
            file.write(frame(FILE_CHUNK, end, heading + chunk))
    partial.rename(path)


def long_recording(bench: Bench) -> Path:
    """A million real samples of compilers that run with different options."""
    path = bench.work / "long-1m.smolder"
    if not path.exists():
        options = itertools.product(LEVELS, ("", "-g", "-std=c++20 -fsanitize=address"))
        lines = "".join(f"{level} {more} -c\n" for level, more in options)
        Path("options.txt").write_text(lines * 10)
        compilers = ["xargs", "-a", "options.txt", "-L1", "-P2", "g++", "-o", os.devnull]
        seconds = str(10**6 / (2 * LONG_RATE))
        record = ["record", "--rate", str(LONG_RATE), "-o", str(path), "--"]
        until = ["sh", "-c", 'timeout "$@" || true', "-", seconds]
        run([bench.smolder, *record, *until, *compilers, WORKLOADS / "compile.cc"])
    return path


def build(bench: Bench, path: Path, kind: str, millions: int) -> None:
    if kind == "long":
        run([bench.smolder, "export", long_recording(bench), "--format=syscap", "-o", path])
        return
    names, real = compiler_stacks(bench)
    bodies = repeated(real) if kind == "repeated" else distinct(real)
    write(path, names, bodies, millions * 10**6)


def describe(path: Path) -> str:
    count, words, seen = 0, 0, set()
    with path.open("rb") as file:
        file.seek(len(header(0)))
        while start := file.read(24):
            length, pid, kind = struct.unpack("<H2xi8xB7x", start)
            body = file.read(length - len(start))
            if kind == SAMPLE:
                count, words = count + 1, words + len(body) // 8 - 2
                seen.add(hash((pid, body)))
    size = f"{path.stat().st_size / 1e6:,.0f} MB"
    return f"{count:,} samples, {len(seen) / count:.0%} distinct, mean depth {words / count:.0f}, {size}"


def capture(bench: Bench, kind: str, millions: int = 1) -> tuple[Path, str]:
    """A capture of one of the `KINDS`, and its description. It is made once and kept."""
    path = bench.work / f"{kind}-{millions}m.syscap"
    note = path.with_suffix(".txt")
    if not note.exists():
        # Children would inherit this process's peak memory, and report it as their own.
        with ProcessPoolExecutor(1) as elsewhere:
            elsewhere.submit(build, bench, path, kind, millions).result()
            note.write_text(elsewhere.submit(describe, path).result())
    return path, note.read_text()


def saved_copy(bench: Bench, file: Path) -> Path:
    """The same samples as a .smolder file. It is made once and kept."""
    copy = file.with_suffix(".saved.smolder")
    if not copy.exists():
        run([bench.smolder, "symbolize", file, "-o", copy])
    return copy
