"""The `manyarms` command, also reporting each screen once it is waiting for input,
and whether another click could still be taken for half of a double click.

Usage: python watched.py REPORT_FILE COMMAND...
"""

import json
import sys
import time

import manyarms
from manyarms.sessions.running import person
from manyarms.tasks.display.shapes import Box, Label


def report_screens(report):
    start, reported = person.Person.__init__, [None, None, False]

    def remember_window(self, study, window, *rest):
        start(self, study, window, *rest)
        reported[0] = window

    def idle(seconds):
        window, shapes, just_clicked = reported
        if bool(window.clicks.recent) != just_clicked:
            reported[2] = not just_clicked
            print(json.dumps({"just_clicked": reported[2]}), file=report, flush=True)
        if window.shapes != shapes:
            reported[1] = window.shapes
            targets = {
                box.key: window.painter.to_pixels(box.x + box.width / 2, box.y + box.height / 2)
                for box in window.shapes
                if isinstance(box, Box) and box.key
            }
            words = [shape.text for shape in window.shapes if isinstance(shape, Label)]
            print(json.dumps({"words": words, "targets": targets}), file=report, flush=True)
        time.sleep(seconds)

    person.Person.__init__, person.sleep = remember_window, idle


if __name__ == "__main__":
    with open(sys.argv.pop(1), "w") as file:  # noqa: PTH123
        report_screens(file)
        manyarms.main()
