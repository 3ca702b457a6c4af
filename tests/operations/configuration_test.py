"""Flags, variables and the file; and the log."""

import json
import os
import signal
import subprocess

import pytest
import tomllib

import kiln


def print_config(*flags, status=0, **environment):
    command = ["./kilnd", "--print-config", *map(str, flags)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def in_force(*flags, **environment):
    return tomllib.loads(print_config(*flags, **environment).stdout)


def test_a_flag_beats_a_variable_and_that_the_file(tmp_path):
    file = tmp_path / "kilnd.toml"
    file.write_text('max-sessions = 1\nmax_worlds = 1\nmax-pixels = 1\nlog-level = "off"\n')
    variables = {"KILND_MAX_SESSIONS": "2", "KILND_MAX_WORLDS": "2", "KILN_LOG_LEVEL": "debug"}
    found = in_force("--max-sessions=3", KILND_CONFIG=str(file), **variables)
    assert [found[f"max-{what}"] for what in ("sessions", "worlds", "pixels")] == [3, 2, 1]
    assert (found["log-level"], found["max-graph-depth"]) == ("off", 32)
    assert "max-worlds = 2  # from $KILND_MAX_WORLDS" in print_config(**variables).stdout


def test_what_is_printed_can_be_read_again(tmp_path):
    flags = ["--listen=unix:///a b.sock", "--listen=[::1]:5", "--insecure", "--watchdog=0.5"]
    flags += ["--memory-limit=1GiB", '--cache-folder=C:\\new "é" #1', "--log-level=warn,driver=off"]
    printed = print_config(*flags, KILND_BACKENDS="cpu,hip", KILND_STANDBY="false").stdout
    found = tomllib.loads(printed)
    assert found["listen"] == ["unix:///a b.sock", "[::1]:5"]
    assert (found["insecure"], found["standby"], found["watchdog"]) == (True, False, 0.5)
    assert (found["memory-limit"], found["backends"]) == (2**30, ["cpu", "hip"])
    assert found["cache-folder"] == 'C:\\new "é" #1'

    (tmp_path / "again.toml").write_text(printed)
    again = in_force("--config", tmp_path / "again.toml")
    sizes = {key for key in found if key.endswith("-limit") and key != "memory-limit"}
    assert {key: again[key] for key in found.keys() - sizes} == {
        key: found[key] for key in found.keys() - sizes
    }
    assert (found["cache-limit"], again["cache-limit"]) == ("1GiB", 2**30)


def test_the_first_releases_file_still_opens(tmp_path):
    (tmp_path / "kilnd.toml").write_text("""
        listen = ["unix:///run/kiln/kiln.sock", "0.0.0.0:7788"]
        group = "kiln"
        token-file = "/etc/kiln/token/token"
        cache-folder = "/var/cache/kiln"
        session-memory-limit = "8GiB"
        max-sessions = 64
        max-compiles = 100
        drain-timeout = 60""")
    found = in_force("--config", tmp_path / "kilnd.toml")
    assert (found["group"], found["max-sessions"], found["max-compiles"]) == ("kiln", 64, 100)


def test_comments_may_stand_within_a_list(tmp_path):
    text = 'listen = [\n  "[::1]:5",  # One.\n  # "[::1]:6",\n]  # All.\nmax-sessions = 3'
    (tmp_path / "kilnd.toml").write_text(text)
    found = in_force("--config", tmp_path / "kilnd.toml")
    assert (found["listen"], found["max-sessions"]) == (["[::1]:5"], 3)


@pytest.mark.parametrize("text", ["007", "1.", "1e3", "inf", "tab\there"])
def test_text_that_is_no_plain_number_is_printed_as_text(text):
    assert in_force(f"--cache-folder={text}")["cache-folder"] == text


def test_a_file_from_windows_is_read_or_its_encoding_named(tmp_path):
    file, text = tmp_path / "kilnd.toml", 'max-sessions = 7\r\nbackends = [\r\n  "cpu",\r\n]'
    file.write_bytes(text.encode("utf-8-sig"))
    found = in_force("--config", file)
    assert (found["max-sessions"], found["backends"]) == (7, ["cpu"])
    file.write_bytes(text.encode("utf-16"))
    assert "UTF-16" in print_config("--config", file, status=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max-sesions = 1", "no key 'max-sesions'"),
        ("[limits]\nmax-sessions = 1", "'limits' must be text"),
        ("backends = []", "'backends' must be text"),
        ("standby = true\ninsecure", "line 2, is not TOML"),
        ('backends = ["cpu"', "line 1, is not TOML"),
        ('memory-limit = "1.5GiB"', "1.5GiB is not a whole number of bytes"),
        ('cache-folder = "~/cache"', "only a shell expands"),
        ('listen = "/tmp/kiln.sock"', "neither unix:///PATH nor HOST:PORT"),
        pytest.param("a." * 32_000 + "a = 1", "'a' must be text", id="deep"),
        ("private = true", "no key 'private'"),
        ("max-sessions = 0", "--max-sessions: 0 is not a whole number from 1 to 240"),
        ("max-sessions = 1\nstandby = true\nmax_sessions = 2", "'max_sessions' comes twice"),
        ("max-sessions = 1\nmax-sessions = 2", "max-sessions"),
        ('insecure = "perhaps"', "--insecure"),
        ('log-level = "warn,compiler=debug"', "'compiler' is not one of the categories"),
        ('metrics-listen = "9100"', "9100 is not HOST:PORT"),
        pytest.param("#" * 70_000, "limit of 65536 bytes", id="long"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    said = print_config("--config", tmp_path / "bad.toml", status=2).stderr
    assert "bad.toml" in said
    assert words in said


def test_a_leading_zero_does_not_make_a_number_octal():
    found = in_force("--max-sessions=010", "--max-worlds=010")
    assert (found["max-sessions"], found["max-worlds"]) == (10, 10)


def test_bad_variables_and_missing_files_are_named():
    assert "$KILND_WATCHDOG" in print_config(status=2, KILND_WATCHDOG="soon").stderr
    assert "KILND_WATCHDOGS" in print_config(KILND_WATCHDOGS="1").stderr
    assert "No such file" in print_config("--config=/nonexistent", status=2).stderr


def test_the_file_governs_the_daemon_but_no_private_one(start, tmp_path, monkeypatch):
    (tmp_path / "kilnd.toml").write_text("max-sessions = 1")
    monkeypatch.setenv("KILND_CONFIG", str(tmp_path / "kilnd.toml"))
    address = start().address
    with kiln.connect(address), pytest.raises(kiln.Error, match="--max-sessions"):
        kiln.connect(address)
    with kiln.LocalDaemon(["--backends=cpu"]) as own, kiln.connect(own.address):
        assert kiln.connect(own.address).number == 2


def test_a_closed_session_leaves_room_before_the_worker_has_seen_it_close(start):
    address = start("--max-sessions=1").address
    (adapter,) = kiln.list_adapters(address)
    os.kill(adapter.worker_process, signal.SIGSTOP)
    for _ in range(20):
        kiln.connect(address).close()
    os.kill(adapter.worker_process, signal.SIGCONT)
    for number in range(20):
        with kiln.connect(address) as session:
            assert session.buffer([number]).numpy().tolist() == [number]


def test_each_category_has_its_level_and_users_text_stays_text(start):
    daemon = start("--log-format=json", "--log-level=info,adapter=off,request=debug")
    name = '"},\n\x1b[2J é'
    with kiln.connect(daemon.address, name=name) as session, pytest.raises(kiln.CompileError):
        session.compile("two\nlines")
    daemon.logged("session 1 ended")
    records = [json.loads(line) for line in daemon.log.splitlines()]
    assert {record["category"] for record in records} - {"access"} == {
        "daemon",
        "session",
        "request",
    }
    (refusal,) = [record for record in records if record["level"] == "debug"]
    assert refusal["process"] == "cpu:0"
    assert refusal["message"].startswith("session 1: create_kernel was refused with INVALID_ARG")
    assert any("[2J é" in record["message"] for record in records)
    assert daemon.log.isascii()


def test_a_record_of_text_is_one_line(start):
    daemon = start("--log-level=debug")
    with kiln.connect(daemon.address) as session, pytest.raises(kiln.CompileError):
        session.compile("#error one\n#error two \x1b[2J\n")
    daemon.logged(r"\[cpu:0\] \[compile\] \[debug\] session 1: compile of .* failed")
    assert all(line.startswith("[20") for line in daemon.log.splitlines())
    assert "\x1b" not in daemon.log
