"""The log holds up nobody, users' text stays text, and a failure to connect names its cause."""

import json
import re
import subprocess
import sys
import unicodedata

import pytest

import kiln

UNPRINTABLE = [
    chr(code)
    for code in range(0x80, sys.maxunicode + 1)
    if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zl", "Zp")
]


def test_no_name_can_hide_or_reorder_text_in_a_log_a_table_or_an_error(start):
    daemon = start()
    names = ["".join(UNPRINTABLE[i : i + 60]) for i in range(0, len(UNPRINTABLE), 60)]
    for name in [*names, "a\u202eb", "pièce 車輪 🔥"]:
        spelled = ascii(name)[1:-1] if name[0] != "p" else name
        with kiln.connect(daemon.address, name=name) as session:
            daemon.logged(re.escape(f"'{spelled}' opened"))
            table = daemon.run("sessions").stdout
            assert spelled[:8] in table
            with pytest.raises(kiln.Error, match=re.escape(spelled)):
                session.buffer(shape=(2**50,), dtype="u1", label=name)
        assert not set(table + daemon.log) & set(UNPRINTABLE)


@pytest.mark.parametrize("raw", [b"\x9b2J", b"\xc0\x9b", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"])
def test_bytes_that_are_not_utf8_are_spelled_out(raw):
    result = subprocess.run(
        ["./kiln", "render", "a.obj", b"--size=" + raw], capture_output=True, check=False
    )
    assert raw.decode(errors="backslashreplace").encode() in result.stderr


def test_a_log_that_is_not_read_holds_up_nobody_and_loses_nothing(socket_path):
    address = f"unix://{socket_path}"
    command = ["./kilnd", "--backends=cpu", f"--listen={address}", "--log-level=debug"]
    with subprocess.Popen([*command, "--log-format=json"], stderr=subprocess.PIPE) as daemon:
        try:
            while b"listening on" not in daemon.stderr.readline():
                assert daemon.poll() is None
            # The front and the worker each log several times what a pipe holds.
            for _ in range(300):
                session = kiln.connect(address, name="x" * 256)
                with session, pytest.raises(kiln.Error):
                    session.buffer(shape=(2**50,), dtype="u1", label="y" * 256)
            opened = refused = 0
            while (opened, refused) != (300, 300):
                message = json.loads(daemon.stderr.readline())["message"]
                opened += "x" * 256 in message
                refused += "y" * 256 in message
        finally:
            daemon.kill()


@pytest.fixture
def identity(tmp_path):
    """Makes a certificate for loopback that signs itself, and its key."""

    def make(name):
        certificate, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        return str(certificate), str(key)

    return make


def failure(address, **credentials):
    with pytest.raises(kiln.Error) as raised:
        kiln.connect(address, credentials=kiln.Credentials(**credentials), shared_memory=False)
    assert raised.value.code == "UNAVAILABLE"
    return str(raised.value)


def test_a_daemon_with_tls_is_not_said_to_be_absent(start, identity):
    (certificate, key), (other, other_key) = identity("daemon"), identity("other")
    flags = [
        f"--tls-certificate={certificate}",
        f"--tls-key={key}",
        f"--tls-client-ca={certificate}",
    ]
    daemon = start("--listen=127.0.0.1:0", *flags)
    address = daemon.logged(r"listening on.*(127\.0\.0\.1:\d+)")[1]

    assert "needs tls_ca ($KILN_TLS_CA)" in failure(address)
    assert "signed by tls_ca" in failure(address, tls_ca=other)
    assert "need tls_certificate" in failure(address, tls_ca=certificate)
    said = failure(address, tls_ca=certificate, tls_certificate=other, tls_key=other_key)
    assert "not accept this client's tls_certificate" in said
    daemon.process.terminate()
    daemon.process.wait()
    assert "no kilnd serves" in failure(address)
    assert "no kilnd serves" in failure(daemon.address)


def test_a_daemon_that_answers_is_not_said_to_be_absent(start, identity):
    daemon = start("--listen=127.0.0.1:0", "--insecure", "--drain-timeout=60")
    address = daemon.logged(r"listening on.*(127\.0\.0\.1:\d+)")[1]
    assert re.search(
        "TLS with .* failed|may have no TLS", failure(address, tls_ca=identity("a")[0])
    )
    with kiln.connect(daemon.address):
        daemon.process.terminate()
        daemon.logged("draining")
        assert failure(address).endswith(f"kilnd at '{address}': the daemon is stopping")


def test_top_shows_the_memory_limit(start):
    daemon = start("--memory-limit=96MiB")
    assert "0 MiB of 96 MiB" in daemon.run("top", "--count=1").stdout
    assert re.search("memory limit +96 MiB", daemon.run("adapters").stdout)
