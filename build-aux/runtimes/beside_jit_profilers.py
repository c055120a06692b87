"""Judges Smolder on a Node or Java program: `node SCRIPT ARGUMENT...` or `javac ARGUMENT...`.

It attaches to one run that has no flags, and counts whole and named stacks. It then profiles a
second run together with the runtime's own profiler, and compares their hottest functions.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from beside_py_spy import HOTTEST, STANDARD_ERRORS, smolder, stacks

UNNAMED = "[anonymous code]_[j]"
ANONYMOUS = "(anonymous)"
SECONDS_TO_START = 3
# The peers have a bias of their own. V8's counts time off the CPU, and gives some leaves to their callers.
SMALL_DIFFERENCE = 0.01
HELD_SCRIPT = """process.argv.splice(1, 1);
process.stdin.resume().on('end', function release() { require(process.argv[1]); });"""

Samples = list[tuple[list[str], int]]


def attach(program: str, flags: list[str], arguments: list[str], directory: str) -> Samples:
    """The program waits for its input, so that both profilers see all of its work."""
    recording = f"{directory}/run.smolder"
    if is_java(program):
        held = [*arguments, "@/dev/stdin"]
    else:
        Path(directory, "held.js").write_text(HELD_SCRIPT)
        held = [f"{directory}/held.js", *arguments]
    with subprocess.Popen([program, *flags, *held], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as running:
        time.sleep(SECONDS_TO_START)
        record = [os.environ["SMOLDER"], "record", "--force", "-o", recording, "--pid", str(running.pid)]
        with subprocess.Popen(record, stderr=subprocess.DEVNULL):
            time.sleep(SECONDS_TO_START)
            running.communicate()
    return list(stacks(smolder("export", recording, "--format", "folded")))


def is_java(program: str) -> bool:
    return program.endswith("javac")


def is_sound(samples: Samples, least_complete: float) -> bool:
    """Judges only the samples in scripts, as those of compilers and collectors are easy."""
    scripts = [it for it in samples if any(frame.endswith("_[j]") for frame in it[0])]
    total = sum(weight for _, weight in scripts)
    complete = sum(weight for frames, weight in scripts if "[truncated]" not in frames) / total
    named = sum(weight for frames, weight in scripts if UNNAMED not in frames) / total
    print(f"{total} samples in scripts, {complete:.2%} complete, {named:.2%} with every script frame named")
    return complete >= least_complete and named >= 0.95


def node_leaves(samples: Samples) -> Counter[str]:
    """By the innermost function. V8's profiler counts collecting garbage apart, and ends at `exit`."""
    leaves: Counter[str] = Counter()
    for frames, weight in samples:
        script = [frame.removesuffix("_[j]") for frame in frames if frame.endswith("_[j]")]
        is_collecting = any("Heap::CollectGarbage" in frame for frame in frames)
        if "release" in script and "exit" not in script and not is_collecting:
            leaves[ANONYMOUS if script[-1].startswith("(anonymous") else script[-1]] += weight
    return leaves


def beside_cpu_prof(command: list[str], directory: str) -> tuple[Counter[str], Counter[str]]:
    """Without inlining, since V8's profiler sees through it and Smolder does not."""
    profile = Path(directory, "run.cpuprofile")
    flags = ["--cpu-prof", f"--cpu-prof-dir={directory}", f"--cpu-prof-name={profile.name}"]
    options = subprocess.run([command[0], "--v8-options"], check=True, capture_output=True, text=True)
    flags += [f"--no-{it}-inlining" for it in ("turbo", "maglev") if f"--{it}-inlining " in options.stdout]
    ours = node_leaves(attach(command[0], flags, command[1:], directory))
    data = json.loads(profile.read_text())
    frames = {node["id"]: node["callFrame"] for node in data["nodes"]}
    callers = {child: node["id"] for node in data["nodes"] for child in node.get("children", [])}
    theirs: Counter[str] = Counter()
    for leaf in data["samples"]:
        script = []
        node = leaf
        while node is not None:
            if frames[node]["url"]:
                script.append(frames[node]["functionName"] or ANONYMOUS)
            node = callers.get(node)
        if "release" in script:
            theirs[script[0]] += 1
    return ours, theirs


def beside_jfr(command: list[str], directory: str) -> tuple[Counter[str], Counter[str]]:
    """By the innermost method, in the samples that were in Java's code, as all of JFR's are."""
    profile = f"{directory}/run.jfr"
    settings = f"filename={profile},settings=none,+jdk.ExecutionSample#enabled=true"
    flags = [f"-J-XX:StartFlightRecording={settings},+jdk.ExecutionSample#period=5ms"]
    ours: Counter[str] = Counter()
    for frames, weight in attach(command[0], flags, command[1:], directory):
        leaf = frames[-1].removesuffix("_[j]")
        if leaf != frames[-1] and not leaf.startswith("[") and not any("jdk.jfr" in it for it in frames):
            ours[leaf] += weight
    jfr = Path(os.path.realpath(command[0])).with_name("jfr")
    printed = subprocess.run([jfr, "print", "--stack-depth", "1", profile], check=True, capture_output=True, text=True)
    return ours, Counter(re.findall(r"stackTrace = \[\s+([^(\s]+)\(", printed.stdout))


def agree(ours: Counter[str], theirs: Counter[str]) -> bool:
    worst = 0.0
    print(f"{ours.total():7} {theirs.total():7} samples of Smolder and of the runtime's profiler")
    for name in dict(ours.most_common(HOTTEST) + theirs.most_common(HOTTEST)):
        shares = [side[name] / side.total() for side in (ours, theirs)]
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        distance = abs(shares[0] - shares[1]) / error
        if abs(shares[0] - shares[1]) > SMALL_DIFFERENCE:
            worst = max(worst, distance)
        print(f"{shares[0]:7.1%} {shares[1]:7.1%} {distance:4.1f} errors  {name}")
    return worst <= STANDARD_ERRORS


def main() -> int:
    command = sys.argv[1:]
    least_complete, beside = (0.9, beside_jfr) if is_java(command[0]) else (0.99, beside_cpu_prof)
    with tempfile.TemporaryDirectory() as directory:
        sound = is_sound(attach(command[0], [], command[1:], directory), least_complete)
        agrees = agree(*beside(command, directory))
    return int(not (sound and agrees))


if __name__ == "__main__":
    sys.exit(main())
