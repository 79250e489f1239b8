"""Whom the desk answers, and the shortcuts that start it."""

import re
import shlex
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from manyarms.sessions.desk.attendance import read_sittings
from manyarms.sessions.desk.shortcuts import shortcuts
from tests.desk.desks import desk

NAMING = '{"name": "Monday"}'


def test_only_its_own_page_with_the_key_is_answered(fresh):
    study = fresh()
    with desk(study) as address:
        url = urlsplit(address)
        act = url.path + "do/open-sitting"

        def status(path, body=None, **headers):
            connection = HTTPConnection("127.0.0.1", url.port)
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, body, named)
            with connection.getresponse() as response:
                assert "default-src 'none'" in response.headers["content-security-policy"]
                return response.status

        sockets = [s for child in psutil.Process().children() for s in child.net_connections()]
        assert {s.laddr.ip for s in sockets if s.laddr.port == url.port} == {"127.0.0.1"}
        for path in ("/", "/room", "/static/desk.js", url.path[:-2] + "/", "/%C3%A9/"):
            assert status(path) == 403
        assert status("/do/open-sitting", NAMING) == 403
        for headers in (
            {"Host": f"lab.example:{url.port}"},
            {"Origin": "http://lab.example"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{url.port + 1}"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert status(url.path, **headers) == status(act, NAMING, **headers) == 403
        assert status(act, "", Content_Length="100001") == 413
        assert [status(act, body) for body in ("", "[]", '{"name": 1}', "{}")] == [400] * 3 + [409]
        assert status(act) == 405 and status(url.path + "static/../server.py") == 404
        assert not read_sittings(study)
        assert status(url.path, Host=f"localhost:{url.port}") == 200
        assert status(act, NAMING, Origin=f"http://{url.netloc}") == 200
    assert list(read_sittings(study)) == ["Monday"]


def test_a_taken_port_and_a_cubicles_copy_are_refused_in_words(lab, command):
    staff, pc, _ = lab()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in command("desk", staff.folder, "--port", port)[2]
    assert "is a cubicle's copy" in command("desk", pc.folder, "--no-browser")[2]


def test_each_pc_gets_its_own_shortcuts(fresh, lab, tmp_path):
    def jobs(study):
        return [path.name.split()[0] for path in shortcuts(study, tmp_path / "desktop")]

    assert jobs(study := fresh()) == ["Desk", "Check", "Cubicle"]
    staff, pc, _ = lab(study)
    assert jobs(staff) == ["Desk"] and jobs(pc) == ["Check", "Cubicle"]


@pytest.mark.skipif(sys.platform != "linux", reason="Runs a desktop entry")
def test_a_linux_shortcut_finds_an_oddly_named_study_and_keeps_an_error_in_view(fresh, tmp_path):
    study = fresh(name='Zoë\'s "100%" $HOME\\study')
    entry = shortcuts(study, tmp_path / "desktop")[0].read_text("utf-8")
    line = re.search("^Exec=(.*)", entry, re.MULTILINE)[1].replace("\\\\", "\\").replace("%%", "%")
    words = [word.replace("\\$", "$") for word in shlex.split(line)]
    assert words[-2:] == ["desk", str(study.folder)]
    (study.folder / "protocol.toml").unlink()
    done = subprocess.run(words, input="\n", capture_output=True, text=True)
    assert f"{study.folder} is not a study" in done.stderr and "Press Enter" in done.stdout


def test_a_windows_shortcut_quotes_its_folder(fresh, tmp_path, monkeypatch):
    study = fresh(name="Zoë & 100% study")
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        path = shortcuts(study, tmp_path / "desktop", screen=1)[-1]
    *_, command, pause, _ = path.read_bytes().decode().split("\r\n")
    folder = str(study.folder).replace("%", "%%")
    assert command.endswith(f'"manyarms" "run" "--screen" "1" "{folder}"')
    assert path.suffix == ".cmd" and pause == "if errorlevel 1 pause"
