"""Tokens, TLS, and the operator's calls."""

import os
import signal
import subprocess
import threading

import pytest

import kiln

TOKEN, OPERATOR_TOKEN = "a-token-for-clients", "a-token-for-operators"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Tokens, two authorities, and NAME.pem and NAME.key for the daemon and three clients."""
    folder = tmp_path_factory.mktemp("credentials")
    (folder / "token").write_text(f"{TOKEN}\n")
    (folder / "operator").write_text(OPERATOR_TOKEN)
    issuers = {
        "ca": None,
        "other": None,
        "daemon": "ca",
        "alice": "ca",
        "bob": "ca",
        "mallory": "other",
    }
    for name, issuer in issuers.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem -config /dev/null "
        ) + (
            f"-CA {issuer}.pem -CAkey {issuer}.key -addext subjectAltName=IP:127.0.0.1"
            if issuer
            else "-addext basicConstraints=critical,CA:true"
        )
        subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
    return folder


def start(files, **named):
    flags = [f"--{flag.replace('_', '-')}={files / name}" for flag, name in named.items()]
    return kiln.LocalDaemon(["--backends=cpu", "--listen=127.0.0.1:0", *flags])


def code_of(function, *arguments, **credentials):
    with pytest.raises(kiln.Error) as failure:
        function(*arguments, credentials=kiln.Credentials(**credentials))
    return failure.value.code


def test_a_token_admits_clients_and_another_operators(files, monkeypatch):
    with start(files, token_file="token", operator_token_file="operator") as daemon:
        address = daemon.tcp_address
        for call in (kiln.connect, kiln.list_adapters, kiln.list_sessions):
            assert code_of(call, address) == "UNAUTHENTICATED"
            assert code_of(call, address, token=TOKEN[:-1]) == "UNAUTHENTICATED"
        assert code_of(kiln.connect, address, token="two\nlines") == "INVALID_ARGUMENT"

        monkeypatch.setenv("KILN_TOKEN", TOKEN)
        session = kiln.connect(address, name="mine")
        buffer = session.buffer([1, 2])
        assert buffer.numpy().tolist() == [1, 2]
        assert [listed.name for listed in kiln.list_sessions(address)] == ["mine"]
        assert code_of(kiln.end_session, session.number, address) == "PERMISSION_DENIED"
        assert code_of(kiln.restart_adapter, "cpu:0", address) == "PERMISSION_DENIED"

        operator = kiln.Credentials(token=OPERATOR_TOKEN)
        assert OPERATOR_TOKEN not in repr(operator)
        (listed,) = kiln.list_sessions(address, credentials=operator)
        assert (listed.number, listed.name, listed.adapter) == (session.number, "mine", "cpu:0")
        assert "127.0.0.1" in listed.peer
        assert listed.device_bytes == session.statistics().pooled_bytes
        kiln.restart_adapter("cpu:0", address, credentials=operator)
        while kiln.list_adapters(address)[0].restarts == 0:
            os.sched_yield()
        assert buffer.numpy().tolist() == [1, 2]
        kiln.end_session(session.number, address, credentials=operator)
        with pytest.raises(kiln.Error, match="an operator ended"):
            buffer.numpy()


def test_tls_needs_the_right_authority_and_still_the_token(files):
    with start(
        files, token_file="token", tls_certificate="daemon.pem", tls_key="daemon.key"
    ) as daemon:
        address, ca = daemon.tcp_address, files / "ca.pem"
        good = kiln.Credentials(token=TOKEN, tls_ca=ca)
        assert kiln.connect(address, credentials=good).buffer([3]).numpy() == 3
        assert code_of(kiln.connect, address, tls_ca=ca) == "UNAUTHENTICATED"
        assert code_of(kiln.connect, address, token=TOKEN) == "UNAVAILABLE"
        assert (
            code_of(kiln.connect, address, token=TOKEN, tls_ca=files / "other.pem") == "UNAVAILABLE"
        )
        assert code_of(kiln.connect, address, tls_ca=files / "token") == "INVALID_ARGUMENT"
        assert code_of(kiln.connect, address, tls_ca=files / "absent") == "NOT_FOUND"


def test_a_client_certificate_admits_and_names_its_holder(files):
    def of(name):
        own = {"tls_certificate": files / f"{name}.pem", "tls_key": files / f"{name}.key"}
        return own | {"tls_ca": files / "ca.pem"}

    with start(
        files, tls_certificate="daemon.pem", tls_key="daemon.key", tls_client_ca="ca.pem"
    ) as daemon:
        address = daemon.tcp_address
        assert code_of(kiln.connect, address, tls_ca=files / "ca.pem") == "UNAVAILABLE"
        assert code_of(kiln.connect, address, **of("mallory")) == "UNAVAILABLE"
        with kiln.connect(address, credentials=kiln.Credentials(**of("alice"))):
            assert [listed.user for listed in kiln.list_sessions(daemon.address)] == ["alice"]
            assert kiln.list_sessions(address, credentials=kiln.Credentials(**of("bob"))) == []


def test_a_hang_up_takes_new_certificates_and_ends_the_sessions_of_a_dropped_authority(
    files, tmp_path
):
    def connect(name, ca):
        own = {"tls_certificate": files / f"{name}.pem", "tls_key": files / f"{name}.key"}
        return kiln.connect(
            daemon.tcp_address, credentials=kiln.Credentials(tls_ca=files / ca, **own)
        )

    def put(**sources):
        for name, parts in sources.items():
            (tmp_path / name).write_text("".join((files / part).read_text() for part in parts))

    put(certificate=["daemon.pem"], key=["daemon.key"], clients=["ca.pem", "other.pem"])
    with start(
        tmp_path, tls_certificate="certificate", tls_key="key", tls_client_ca="clients"
    ) as daemon:
        alice, mallory = connect("alice", "ca.pem"), connect("mallory", "ca.pem")
        assert (alice.tenant, mallory.tenant) == ("certificate:alice", "certificate:mallory")
        kept = alice.buffer([1, 2])

        put(certificate=["mallory.pem"], key=["mallory.key"], clients=["ca.pem"])
        os.kill(daemon.process_id, signal.SIGHUP)
        while len(kiln.list_sessions(daemon.address)) == 2:
            os.sched_yield()
        with pytest.raises(kiln.Error, match="no longer valid"):
            mallory.wait()
        assert kept.numpy().tolist() == [1, 2]
        assert connect("bob", "other.pem").tenant == "certificate:bob"
        for name, ca in [("bob", "ca.pem"), ("mallory", "other.pem")]:
            with pytest.raises(kiln.Error):
                connect(name, ca)


def test_each_caller_has_shared_assets_of_its_own(files):
    def texel(value, name=None, token=None, **options):
        """Of the texture that this caller finds, or else makes of `value`."""
        if name is not None:
            own = {"tls_certificate": files / f"{name}.pem", "tls_key": files / f"{name}.key"}
            options["credentials"] = kiln.Credentials(token=token, tls_ca=files / "ca.pem", **own)
        with kiln.connect(daemon.tcp_address if name else daemon.address, **options) as session:
            return session.shared_texture(b"key", lambda: {"data": [[value]]}).numpy().item()

    tls = {"tls_certificate": "daemon.pem", "tls_key": "daemon.key", "tls_client_ca": "ca.pem"}
    with start(files, token_file="token", operator_token_file="operator", **tls) as daemon:
        callers = [(), ("alice", TOKEN), ("bob", TOKEN), ("alice", OPERATOR_TOKEN)]
        assert [texel(value, *caller) for value, caller in enumerate(callers)] == [0, 1, 2, 3]
        assert [texel(9, *caller) for caller in callers] == [0, 1, 2, 3]
        assert texel(9, shared_memory=False) == 0


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"tls_key": "alice.key"}, "--tls-key is not the key of --tls-certificate"),
        ({"tls_key": "daemon.pem"}, "--tls-key holds no key"),
        ({"tls_client_ca": "ca.key"}, "--tls-client-ca holds no certificate"),
    ],
)
def test_a_wrong_tls_file_is_named(files, capfd, wrong, words):
    right = {"token_file": "token", "tls_certificate": "daemon.pem", "tls_key": "daemon.key"}
    with pytest.raises(kiln.Error):
        start(files, **right | wrong)
    assert words in capfd.readouterr().err


def interrupt_soon():
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()


def test_ctrl_c_ends_the_wait_for_a_daemon(kiln_daemon, tmp_path):
    silent = tmp_path / "kilnd"
    silent.write_text("#!/bin/sh\nexec cat <&3\n")
    silent.chmod(0o700)
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        kiln.LocalDaemon(program=silent)

    os.kill(kiln_daemon.process_id, signal.SIGSTOP)
    try:
        interrupt_soon()
        with pytest.raises(KeyboardInterrupt):
            kiln.list_adapters(kiln_daemon.address)
    finally:
        os.kill(kiln_daemon.process_id, signal.SIGCONT)
