"""Succeeds once some window has a widget whose accessible name contains the given text."""

import sys
import time

import pyatspi  # type: ignore[import-not-found]


def main(name: str) -> None:
    deadline = time.monotonic() + 120
    while not pyatspi.findDescendant(pyatspi.Registry.getDesktop(0), lambda w: name in w.name):
        if time.monotonic() > deadline:
            sys.exit(f"no window shows {name}")
        time.sleep(0.5)
    print(f"The window shows {name}")


if __name__ == "__main__":
    main(sys.argv[1])
