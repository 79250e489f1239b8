"""What the server refuses, and what it keeps to itself."""

import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.web.messages import MAX_BYTES
from tests.online.servers import Client, brief, link_of, port_of, serving, set_online
from tests.sessions.helpers import edit, record_of
from tests.xvfb import PATIENCE, running


def closing_code(client, *texts):
    # One write, past the library: a send of its own that fails can drop the server's last frame.
    burst = b"".join(Frame(Opcode.TEXT, text.encode()).serialize(mask=True) for text in texts)
    with suppress(OSError):
        client.socket.socket.sendall(burst)
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            client.socket.recv(PATIENCE)
    return closed.value.rcvd.code


def test_messages_past_a_limit_are_refused_and_repeats_do_nothing(fresh):
    study = brief(fresh("study1"))
    with serving(study) as address:
        assert closing_code(Client(address), "x" * (MAX_BYTES + 1)) == 1009
        assert closing_code(Client(address), '{"kind": "key", "clock": NaN}') == 1008
        assert closing_code(Client(address), *['{"kind": "tick", "clock": 1}'] * 5000) == 1008

        client = Client(address)
        first_page = client.text
        client.send("key", screen=client.frame["screen"], number=1, value="space")
        client.socket.send(client.last)
        client.receive()
        assert client.press("left").text == first_page
        client.consent().press("space")
        client.send("key", screen=client.frame["screen"], number=1, value="3", rt=9999)
        client.socket.send(client.last)
        client.receive()
        other = Client(link_of(study, study.codes[1])).consent().press("space")
        other.send("key", screen=client.frame["screen"], number=1, value="3")
        other.press("2"), client.press("1")
    rows = [record_of(study, code).paid("bandit") for code in study.codes[:2]]
    assert [[row["button"] for row in own] for own in rows] == [["3", "1"], ["2"]]
    assert float(rows[0][0]["rt"]) < 9999


def test_what_is_sent_before_a_choice_does_not_depend_on_the_rewards(fresh):
    seen = []
    for seed in (1, 2):
        study = brief(fresh("restless", f"seed{seed}"), {"seed": seed})
        with serving(study) as address:
            client = Client(address).consent().press("space")
            before = (client.shapes, client.frame.keys(), len(client.received))
            seen.append((before, client.press("1", "2").shapes))
    assert seen[0][0] == seen[1][0] and seen[0][1] != seen[1][1]


def test_no_reward_is_sent_until_its_row_is_written(fresh):
    study = brief(fresh("study1"))
    with serving(study) as address:
        client = Client(address).consent().press("space")
        code = study.codes[0]
        (obstacle := study.data / code / f"{code}_bandit.csv").mkdir()
        assert "could not be saved" in client.press("2").text and code not in client.text
        obstacle.rmdir()
        assert "Day 2 of" in client.press("space").text
    assert [row["button"] for row in record_of(study, code).paid("bandit")] == ["2"]


def test_a_time_limit_runs_on_the_pages_clock(fresh):
    study = brief(fresh("study1"), limit_seconds=0.5)
    with serving(study) as address:
        client = Client(address).consent().press("space")
        assert "Day 2 of" in client.press("1", rt=0.3).text
        assert "Time is up" in client.press("1", rt=0.3).text
    assert record_of(study, study.codes[0]).rounds == 1


def test_a_second_tab_buys_no_time(fresh):
    study = brief(fresh("study1"))
    with serving(study) as address:
        first = Client(address).consent().press("space", "no such key")
        second = Client(address)
        assert second.frame["earlier"] > first.frame["earlier"] == 0
        first.receive()
        assert "another tab" in first.text


def test_the_port_has_no_file_of_the_study_and_no_desk(fresh):
    study = fresh("study1")
    with serving(study) as address:

        def status(path):
            connection = HTTPConnection("127.0.0.1", port_of(address), timeout=PATIENCE)
            connection.request("GET", path)
            return connection.getresponse().status

        page = urlsplit(address).path
        assert address.startswith("http://127.0.0.1:") and status(page) == 200
        names = ("", "protocol.toml", "stimuli/sets.csv", "recruiting/key.txt", "room", "paying")
        paths = [start + name for start in ("/", f"{page}../", page) for name in names]
        assert {status(path) for path in paths if path != page} == {404}
        with pytest.raises(ManyarmsError, match="being served already"):
            manyarms.serve(study, port=0)


def test_a_study_that_cannot_be_served_is_refused_at_the_start(fresh):
    study = fresh("study1")
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(ManyarmsError, match="is taken"):
        manyarms.serve(study, port=taken.getsockname()[1])
    set_online(study, {"sona": {"completion_address": "javascript:alert(1)"}})
    with pytest.raises(ManyarmsError, match="online.toml.*whole address"):
        manyarms.serve(study, port=0)
    set_online(study, {})
    own = 'kind = "python"\nname = "stroop"\nfunction = "stroop.py:play"'
    with pytest.raises(ManyarmsError, match="'stroop' .* cannot run online"):
        manyarms.serve(edit(study, 'kind = "comprehension"', own), pilot=True)


def test_serving_needs_neither_psychopy_nor_a_modelling_library(fresh):
    study = brief(fresh("study1", key=False))
    barred = ["psychopy", "pyglet", "pylsl", "serial", "numba", "stan", "matplotlib"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({barred})); import manyarms as m; m.main()"
    )
    command = [sys.executable, "-P", "-c", script, "serve", study.folder, "--pilot"]
    with running(command, stdout=subprocess.PIPE, text=True) as server:
        client = Client(server.stdout.readline().split()[-1]).consent()
        assert "Day 2 of" in client.press("space", "1").text
