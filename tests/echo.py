"""A locked window that reports when it is ready, then the keys and text before each Enter.

Usage: python echo.py REPORT_FILE
"""

import json
import sys
import time

from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.display.window import Window


def echo(report):
    window = Window(Typeface(), locked=True)
    window.show([])
    while not window._grabbed:
        window.poll()
    print(json.dumps("ready"), file=report, flush=True)
    line = {"key": [], "text": []}
    while True:
        window.poll()
        while window.inputs:
            device, value, _ = window.inputs.popleft()
            if value == "enter":
                print(json.dumps(line), file=report, flush=True)
                line = {"key": [], "text": []}
            else:
                line[device].append(value)
        time.sleep(0.001)


if __name__ == "__main__":
    with open(sys.argv[1], "w") as file:  # noqa: PTH123
        echo(file)
