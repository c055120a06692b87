"""Reads the clock under 25 frames for two seconds, and prints the median interruption in µs."""

import statistics
import time

# Longer than any turn of the loop, and shorter than any time slice.
SHORTEST_GAP = 3_000
LONGEST_GAP = 200_000


def watch():
    gaps = []
    start = last = time.perf_counter_ns()
    while last - start < 2e9:
        now = time.perf_counter_ns()
        if SHORTEST_GAP < now - last < LONGEST_GAP:
            gaps.append(now - last)
        last = now
    return statistics.median(gaps) / 1000


# Each is a function of its own in a file of its own, since recursion is cheaper to read.
call = watch
for level in range(23):
    call = eval(compile("lambda: inner()", f"level_{level}.py", "eval"), {"inner": call})
print(call())
