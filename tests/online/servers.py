"""A real server process, and a participant who speaks to it without a browser."""

import json
import re
import secrets
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import tomli_w
from websockets.sync.client import connect

import manyarms
from manyarms.sessions.study.folder import Study
from manyarms.table_files import read_table
from tests.xvfb import PATIENCE, running

PROLIFIC = {"prolific": {"completion_code": "C0DE", "declined_code": "N0PE"}}


@contextmanager
def serving(study, *options, port=0):
    """Yields the first address that it prints. The end of the block kills it."""
    command = [sys.executable, "-P", "-m", "manyarms", "serve", study.folder, "--port", port]
    with running([*map(str, (*command, *options))], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()[-1]


def port_of(address):
    return urlsplit(address).port


def from_prolific(address, recruiting_id, study_id="s1"):
    query = f"PROLIFIC_PID={recruiting_id}&STUDY_ID={study_id}&SESSION_ID=x"
    return f"{address.partition('?')[0]}?{query}"


def link_of(study, code):
    return read_table(study.folder / "recruiting/links.csv").set_index("participant")["link"][code]


def set_online(study, settings):
    (study.folder / "online.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")


def brief(study, top=None, kinds=("consent", "bandit", "payment_details", "earnings"), **settings):
    """Only these kinds of step, and three rounds."""
    path = study.folder / "protocol.toml"
    protocol = tomllib.loads(path.read_text(encoding="utf-8")) | (top or {})
    protocol["steps"] = [
        step | ({"rounds": 3, "practice_rounds": 0} | settings if step["kind"] == "bandit" else {})
        for step in protocol["steps"]
        if step["kind"] in kinds
    ]
    path.write_text(tomli_w.dumps(protocol), encoding="utf-8")
    manyarms.draw(study.folder)
    return Study.open(study.folder)


class Client:
    """It says what the page would."""

    def __init__(self, address, secret=None):
        self.secret, self.shapes, self.frame = secret or secrets.token_hex(16), [], {}
        self.received = []
        target = re.sub("^http", "ws", address.partition("?")[0]) + "socket"
        self.socket = connect(
            target, open_timeout=PATIENCE, ping_interval=None, proxy=None
        ).__enter__()
        query = dict(parse_qsl(urlsplit(address).query))
        self.send("hello", query=query, secret=self.secret, page=secrets.token_hex(4))
        self.receive()

    def send(self, kind, **content):
        self.last = json.dumps({"kind": kind, "clock": time.monotonic() % 1e6, **content})
        self.socket.send(self.last)

    def receive(self):
        self.received.append(self.socket.recv(PATIENCE))
        earlier, self.frame = self.frame, json.loads(self.received[-1])
        if self.frame["kind"] == "frame":
            listed = self.frame["shapes"]
            self.shapes = [self.shapes[x] if isinstance(x, int) else x for x in listed]
            if self.frame["screen"] != earlier.get("screen"):
                self.send("shown", screen=self.frame["screen"])

    @property
    def text(self):
        labels = (shape[1] for shape in self.shapes if shape[0] == "label")
        return self.frame.get("text") or "\n".join(labels)

    def answer(self, kind, **content):
        self.send(kind, screen=self.frame["screen"], number=self.frame["heard"] + 1, **content)
        self.receive()

    def press(self, *keys, rt=0.01):
        for key in keys:
            self.answer("key", value=key, rt=rt)
        return self

    def consent(self, choice="1"):
        while "I do not agree" not in self.text:
            self.press("space")
        return self.press(choice, "space")

    def finish(self):
        """A brief study, from after the consent."""
        while self.frame["kind"] != "end":
            self.press("space" if "Press" in self.text else "1")
        return self
