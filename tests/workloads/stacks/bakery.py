"""Runs the parts that its arguments name, each with a known stack. Tests find lines by their tags."""

import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = 0.15


def knead(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for grain in range(20_000):  # knead
            grain *= grain  # knead


class Oven:
    def pack(self, data):
        return zlib.compress(data, 9)  # pack

    def handle(self):
        data = os.urandom(100_000)
        end = time.thread_time() + SECONDS
        while time.thread_time() < end:
            self.pack(data)  # handle


def library():
    Oven().handle()


def weigh(loaf):
    knead()
    return loaf


def callback():
    sorted([1], key=weigh)


def loaves():
    knead()
    yield


def generator():
    for _ in loaves():
        pass


async def prove():
    await asyncio.sleep(0)
    knead()


async def bake():
    await prove()


def coroutine():
    asyncio.run(bake())


def apprentice():
    knead()


def threads():
    workers = [threading.Thread(target=apprentice) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def 麺麭():
    knead()


def pétrir():
    麺麭()


def deep(depth=1500):
    sys.setrecursionlimit(2000)
    return deep(depth - 1) if depth else knead()


def renamed():
    """Each function is freed before the next is made, which then gets the same addresses."""
    for number in range(10):
        scope = {"knead": knead}
        source = f"def batch_{number}(): knead(0.02)\nbatch_{number}()"
        exec(compile(source, f"batch_{number}.py", "exec"), scope)  # noqa: S102
        scope.clear()


def long():
    """Its line table is longer than one note."""
    scope = {"knead": knead}
    exec(compile("def recipe():\n" + "    a = len\n" * 4000 + "    knead()\n", "long.py", "exec"), scope)  # noqa: S102
    scope["recipe"]()


def rest():
    time.sleep(0.3)


def brief():
    knead(0.02)


def ready():
    print("ready", flush=True)
    sys.stdin.readline()


for part in sys.argv[1:]:
    globals()[part]()
