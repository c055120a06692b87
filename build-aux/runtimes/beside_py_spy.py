"""Profiles one run of a Python command with Smolder and with py-spy, and compares their hottest functions."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

HOTTEST = 10
# Sixty functions are compared in all, so fewer would fail by chance.
STANDARD_ERRORS = 4


def stacks(folded: str) -> Iterator[tuple[list[str], int]]:
    for line in folded.splitlines():
        frames, weight = line.rsplit(" ", 1)
        yield frames.split(";"), int(weight)


def smolder(*arguments: str) -> str:
    command = [os.environ["SMOLDER"], *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def count_ours(recording: str) -> Counter[str]:
    """By the innermost Python function."""
    leaves: Counter[str] = Counter()
    total = complete = evaluating = 0
    for frames, weight in stacks(smolder("export", recording, "--format", "folded")):
        if not frames[0].startswith("python"):
            continue
        script = [frame.removesuffix("_[j]") for frame in frames if frame.endswith("_[j]")]
        total += weight
        complete += weight * ("[truncated]" not in frames)
        evaluating += weight * (not script and "_PyEval_EvalFrameDefault" in frames)
        if script:
            leaves[script[-1]] += weight
    named = leaves.total() / (leaves.total() + evaluating)
    print(f"{total} samples, {complete / total:.2%} complete, {named:.2%} of Python's with its frames")
    for warning in json.loads(smolder("info", recording, "--json"))["warnings"]:
        print(warning)
    return leaves


def main() -> int:
    # py-spy would count the waits for the disk of a first run.
    subprocess.run(sys.argv[1:], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as directory:
        recording = f"{directory}/run.smolder"
        raw = Path(directory, "py-spy.txt")
        spy = ["py-spy", "record", "--rate", "200", "--format", "raw", "--output", str(raw)]
        # py-spy may fail to reap the program, after it has written its profile.
        script = '"$@" > /dev/null; true'
        smolder("record", "-o", recording, "--", "sh", "-c", script, "-", *spy, "--", *sys.argv[1:])
        ours = count_ours(recording)
        theirs: Counter[str] = Counter()
        for frames, weight in stacks(raw.read_text()):
            if frames[-1]:
                theirs[frames[-1].split(" (")[0]] += weight

    worst = 0.0
    for name in dict(ours.most_common(HOTTEST) + theirs.most_common(HOTTEST)):
        shares = [side[name] / side.total() for side in (ours, theirs)]
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        distance = abs(shares[0] - shares[1]) / error
        worst = max(worst, distance)
        print(f"{shares[0]:7.1%} {shares[1]:7.1%} {distance:4.1f} errors  {name}")
    return int(worst > STANDARD_ERRORS)


if __name__ == "__main__":
    sys.exit(main())
