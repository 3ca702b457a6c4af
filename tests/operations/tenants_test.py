"""What keeps tenants apart: workers, confinement and quotas. Each tenant here has a named token."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kiln

MIB = 1 << 20
PUT = """
[shader("compute")] [numthreads(1, 1, 1)]
void put(uniform int* data, uniform uint64_t far) { data[far] = 1; }"""


def token_of(name):
    return f"the-token-of-{name}-in-this-test"


class Server:
    """A daemon for ada and bob. Its own user, on its Unix socket, is the operator."""

    def __init__(self, start, folder, *flags):
        self.tokens, self.config, self.cache = (
            folder / name for name in ("tokens", "toml", "cache")
        )
        self.tokens.write_text("".join(f"{name} {token_of(name)}\n" for name in ("ada", "bob")))
        self.config.touch()
        self.daemon = start(
            "--listen=127.0.0.1:0",
            f"--token-file={self.tokens}",
            f"--config={self.config}",
            *flags,
            KILN_CACHE_FOLDER=str(self.cache),
        )
        self.address = self.daemon.logged(r"listening on .*(127.0.0.1:\d+)")[1]

    def call(self, function, name, /, **options):
        return function(self.address, credentials=kiln.Credentials(token=token_of(name)), **options)

    def connect(self, name, /, **options):
        return self.call(kiln.connect, name, **options)

    def worker_of(self, session):
        session.wait()
        (listed,) = (
            each
            for each in kiln.list_sessions(self.daemon.address)
            if each.number == session.number
        )
        return listed.worker_process

    def reload(self, eventually):
        before = self.daemon.log.count("reloaded")
        self.daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.daemon.log.count("reloaded") > before)


@pytest.fixture
def serve(start, tmp_path):
    return lambda *flags: Server(start, tmp_path, *flags)


def refusal(call, *arguments, **keywords):
    with pytest.raises(kiln.Error) as failure:
        call(*arguments, **keywords)
    return f"{failure.value.code}: {failure.value}"


def crash(session):
    data = session.buffer(shape=1, dtype="i4")
    ticket = session.dispatch(session.compile(PUT), 1, {"data": data, "far": 1 << 40})
    assert "SIGSEGV" in refusal(ticket.wait)


def test_each_tenant_and_each_isolated_session_has_a_worker_while_it_needs_one(serve, eventually):
    server = serve("--idle-timeout=0.05")
    sessions = [
        server.connect("ada"),
        server.connect("ada"),
        server.connect("ada", isolated=True),
        server.connect("bob"),
    ]
    assert [each.tenant for each in sessions] == ["token:ada"] * 3 + ["token:bob"]
    workers = [server.worker_of(each) for each in sessions]
    assert workers[0] == workers[1]
    assert len(set(workers)) == 3

    for session in sessions:
        session.close()
    eventually(lambda: not any(Path(f"/proc/{worker}").exists() for worker in workers))
    assert server.connect("ada").buffer([3]).numpy() == 3
    (adapter,) = kiln.list_adapters(server.daemon.address)
    assert (adapter.restarts, adapter.last_failure) == (0, "")


def test_one_users_daemon_keeps_its_one_worker(start):
    daemon = start("--idle-timeout=0")
    workers = set()
    for shared_memory in (True, False, True):
        with kiln.connect(daemon.address, shared_memory=shared_memory) as session:
            session.wait()
            workers |= {each.worker_process for each in kiln.list_sessions(daemon.address)}
    assert workers == {kiln.list_adapters(daemon.address)[0].worker_process}


def test_a_fault_touches_no_other_worker_and_is_told_to_no_other_tenant(serve, holding):
    server = serve()
    own = kiln.connect(server.daemon.address)
    with holding(own):  # That kernel could not be run again.
        crash(server.connect("ada", name="secret plan"))
        crash(kiln.connect(server.daemon.address, isolated=True))
    assert "secret plan" in server.call(kiln.list_adapters, "ada")[0].last_failure
    (seen_by_bob,) = server.call(kiln.list_adapters, "bob")
    assert (seen_by_bob.state, seen_by_bob.last_failure, seen_by_bob.restarts) == ("serving", "", 2)


def test_a_tenant_that_keeps_faulting_waits_whatever_sessions_it_opens(serve):
    server = serve("--max-restart-delay=0.2")
    for _ in range(5):
        with server.connect("ada", isolated=True) as session:
            crash(session)
            session.resume()
    assert max(map(int, re.findall(r"starts in (\d+) ms", server.daemon.log))) > 100

    before = server.daemon.log.count("starts in")
    crash(bob := server.connect("bob"))
    bob.resume()
    assert server.daemon.log.count("starts in") == before


STRAY = r"""
int Try(int how) {
  __requirePrelude(R"(
    extern "C" {
      int open(const char*, int, ...), chmod(const char*, unsigned), kill(int, int);
      int socket(int, int, int), connect(int, const void*, unsigned);
    }
    static int Stray(int how) {
      const struct { unsigned short family = 1; char path[108] = SOCKET; } address;
      switch (how) {
        case 0: return open(TOKENS, 0);
        case 1: return open(CACHE, 0);
        case 2: return open(NEW_FILE, 0101, 0600);
        case 3: return chmod(TOKENS, 0600);
        case 4: return open(MEMORY, 0);
        case 5: return kill(WORKER, 0);
        default: return connect(socket(1, 1, 0), &address, sizeof address);
      }
    }
  )");
  __intrinsic_asm "Stray($0)";
}
[shader("compute")] [numthreads(7, 1, 1)]
void stray(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<int> reached) {
  reached[id.x] = Try(id.x) >= 0 ? 1 : 0;
}"""


@pytest.mark.parametrize("confined", [True, False])
def test_a_kernel_that_strays_reaches_nothing_of_anothers(serve, socket_path, confined):
    server = serve(*([] if confined else ["--unconfined"]))
    if confined and (gaps := server.daemon.ask("adapters")["confinement_gaps"]):
        pytest.skip(gaps[0])
    ada, bob = server.connect("ada"), server.connect("bob")
    bob.compile(PUT)
    places = {
        "TOKENS": str(server.tokens),
        "CACHE": str(next((server.cache / "tenants/token-bob").iterdir())),
        "NEW_FILE": str(server.cache / "tenants/token-bob/new"),
        "MEMORY": f"/proc/{server.worker_of(bob)}/maps",
        "WORKER": server.worker_of(bob),
        "SOCKET": str(socket_path.with_name("neighbour")),
    }
    source = re.sub(r"\b[A-Z_]{5,}\b", lambda name: json.dumps(places[name[0]]), STRAY)
    with socket.create_server(places["SOCKET"], family=socket.AF_UNIX):
        reached = ada.buffer(shape=7, dtype="i4")
        ada.dispatch(ada.compile(source), 7, {"reached": reached})
        # With the daemon's rights, each try succeeds: so each is a fair one.
        assert reached.numpy().tolist() == [0 if confined else 1] * 7


def test_a_pointer_that_strays_finds_only_its_own_workers_memory(serve):
    server = serve()
    address_of = """[shader("compute")] [numthreads(1, 1, 1)]
        void address_of(uniform int* data, RWStructuredBuffer<uint64_t> found) {
          found[0] = uint64_t(data);
        }"""
    bob = server.connect("bob")
    kept, found = bob.buffer([7], dtype="i4"), bob.buffer(shape=1, dtype="u8")
    bob.dispatch(bob.compile(address_of), 1, {"data": kept, "found": found})
    poke = """[shader("compute")] [numthreads(1, 1, 1)]
        void poke(uniform uint64_t address) { *(int*)address = 8; }"""

    ada = server.connect("ada")
    with pytest.raises(kiln.Error, match="SIGSEGV"):
        ada.dispatch(ada.compile(poke), 1, {"address": int(found.numpy()[0])}).wait()
    assert kept.numpy() == 7


def test_memory_is_limited_for_a_tenant_within_the_adapter(serve):
    server = serve("--tenant-memory-limit=64MiB", "--memory-limit=100MiB")
    first, second = server.connect("ada"), server.connect("ada", isolated=True)
    bob = server.connect("bob")
    held = first.buffer(shape=48 * MIB, dtype="u1")
    assert re.match(
        "RESOURCE_EXHAUSTED.*--tenant-memory-limit",
        refusal(second.buffer, shape=48 * MIB, dtype="u1"),
    )
    assert "(--memory-limit)" in refusal(bob.buffer, shape=60 * MIB, dtype="u1")

    # What a worker only keeps for later goes to the others.
    held.release()
    first.wait()
    assert bob.buffer(shape=60 * MIB, dtype="u1")[-1:].numpy() == 0


def test_sessions_pinned_memory_and_objects_are_limited_for_a_tenant(start):
    daemon = start(
        "--max-tenant-sessions=3",
        "--max-tenant-isolated=1",
        "--tenant-pinned-limit=32MiB",
        "--tenant-object-limit=64KiB",
    )
    first, second = kiln.connect(daemon.address), kiln.connect(daemon.address, isolated=True)
    assert "--max-tenant-isolated" in refusal(kiln.connect, daemon.address, isolated=True)
    with kiln.connect(daemon.address):
        assert "--max-tenant-sessions" in refusal(kiln.connect, daemon.address)

    held = [first.host_buffer(shape=24 * MIB, dtype="u1")]
    assert "--tenant-pinned-limit" in refusal(second.host_buffer, shape=24 * MIB, dtype="u1")
    held += [first.buffer(shape=1, dtype="u1") for _ in range(40)]
    assert "--tenant-object-limit" in refusal(
        lambda: [second.buffer(shape=1, dtype="u1") for _ in range(40)]
    )


def test_compiles_are_limited_for_a_tenant(serve, eventually):
    macros = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))  # 2^60 copies of nothing.
    endless = f"""[shader("compute")] [numthreads(1, 1, 1)]
        void endless() {{ __requirePrelude(R"(#define M0\n{macros}M60\n)"); }}"""
    server = serve("--max-tenant-compiles=1")
    first, second = server.connect("ada"), server.connect("ada", isolated=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(first.compile, endless)
        try:
            eventually(lambda: server.call(kiln.list_sessions, "ada")[0].activity == "compiling")
            assert "--max-tenant-compiles" in refusal(second.compile, PUT)
            assert "INVALID_ARGUMENT" in refusal(server.connect("bob").compile, "not Slang")
        finally:
            first.abort()


def test_a_view_counts_until_it_goes_though_its_session_has_ended(start, eventually):
    daemon = start("--tenant-memory-limit=64MiB")

    def load():
        return kiln.list_adapters(daemon.address)[0].load

    with kiln.connect(daemon.address) as session:
        view = np.from_dlpack(session.buffer(shape=48 * MIB, dtype="u1"))
    eventually(lambda: load().sessions == 0)
    assert load().device_bytes >= view.nbytes
    later = kiln.connect(daemon.address)
    assert "--tenant-memory-limit" in refusal(later.buffer, shape=48 * MIB, dtype="u1")

    del view, session
    eventually(lambda: load().device_bytes == 0)
    assert later.buffer(shape=48 * MIB, dtype="u1")[:1].numpy() == 0


def test_a_hang_up_reloads_tokens_and_quotas_and_ends_only_what_has_lost_its_token(
    serve, eventually
):
    server = serve()
    ada, bob = server.connect("ada"), server.connect("bob")
    kept = ada.buffer([1, 2])

    server.tokens.write_text("ada short\n")
    server.reload(eventually)
    assert "nothing was reloaded" in server.daemon.log
    assert bob.buffer([3]).numpy() == 3

    # Ada has two while she changes over.
    names = {"ada": "ada", "ada-next": "ada", "eve": "eve"}
    server.tokens.write_text("".join(f"{name} {token_of(key)}\n" for key, name in names.items()))
    server.config.write_text('tenant-memory-limit = "16MiB"')
    server.reload(eventually)
    assert refusal(bob.wait).startswith("UNAUTHENTICATED")
    assert refusal(server.connect, "bob").startswith("UNAUTHENTICATED")
    assert [server.connect(key).tenant for key in names] == ["token:ada", "token:ada", "token:eve"]
    assert kept.numpy().tolist() == [1, 2]
    assert "--tenant-memory-limit" in refusal(ada.buffer, shape=32 * MIB, dtype="u1")


def test_a_daemon_of_one_tenant_takes_no_other_by_a_reload(start, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(token_of("all"))
    daemon = start(f"--token-file={tokens}")
    tokens.write_text(f"ada {token_of('ada')}")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.logged("nothing was reloaded: this daemon started with one tenant")


def test_an_adapter_fails_when_no_tenants_worker_can_start(tmp_path, eventually):
    program = shutil.copy("kilnd", tmp_path)
    for helper in ("kiln-worker", "kiln-compiler"):
        (tmp_path / helper).symlink_to(Path(helper).resolve())
    (tmp_path / "tokens").write_text(f"ada {token_of('ada')}")
    flags = ["--backends=cpu", "--listen=127.0.0.1:0", f"--token-file={tmp_path / 'tokens'}"]
    flags += ["--idle-timeout=0", "--max-restart-delay=0", "--log-level=off"]
    with kiln.LocalDaemon(flags, program=program) as daemon:
        eventually(lambda: kiln.list_adapters(daemon.address)[0].worker_process == 0)
        (tmp_path / "kiln-worker").unlink()
        ada = kiln.Credentials(token=token_of("ada"))
        assert "UNAVAILABLE" in refusal(
            lambda: kiln.connect(daemon.tcp_address, "cpu", credentials=ada).wait()
        )
        eventually(lambda: kiln.list_adapters(daemon.address)[0].state == "failed")


def test_a_tenant_sees_its_own_sessions_and_the_adapters_totals(serve):
    server = serve()
    ada = server.connect("ada", priority="high")
    bob = server.connect("bob", priority="low")
    buffers = [ada.buffer(shape=8 * MIB, dtype="u1"), bob.buffer(shape=16 * MIB, dtype="u1")]
    ada.dispatch(ada.compile(PUT), 1, {"data": buffers[0], "far": 0}).wait()

    (own,) = server.call(kiln.list_sessions, "ada")
    assert (own.number, own.tenant, own.priority) == (ada.number, "token:ada", "high")
    load = server.call(kiln.list_adapters, "ada")[0].load
    assert (load.sessions, load.device_bytes >= 24 * MIB) == (2, True)
    (part,) = load.tenants
    assert (part.tenant, part.sessions, part.workers) == ("token:ada", 1, 1)
    assert part.peak_device_bytes == part.device_bytes == own.device_bytes >= 8 * MIB
    assert part.kernel_ns == own.kernel_ns > 0
    assert re.search(
        r"token:ada .*\(high priority\)\n.*token:bob .*\(low priority\)",
        server.daemon.run("sessions").stdout,
    )

    ada.close()
    peak = own.device_bytes // MIB
    server.daemon.logged(f"session {own.number} ended; tenant token:ada had .* at most {peak} MiB")


def test_restart_replaces_every_tenants_worker_and_is_for_operators(serve, eventually):
    server = serve()
    sessions = [server.connect("ada"), server.connect("bob")]
    buffers = [session.buffer([1, 2]) for session in sessions]
    before = {server.worker_of(session) for session in sessions}
    command = ["./kiln", "restart", "cpu:0", "--address", server.address]
    as_ada = subprocess.run(
        command, env=os.environ | {"KILN_TOKEN": token_of("ada")}, capture_output=True, check=False
    )
    assert (as_ada.returncode, b"operator" in as_ada.stderr) == (1, True)

    assert server.daemon.ask("restart", "cpu:0") == {"restarted": "cpu:0"}
    eventually(lambda: not before & {server.worker_of(session) for session in sessions})
    assert [buffer.numpy().tolist() for buffer in buffers] == [[1, 2]] * 2
    assert "no adapter 'cpu:9'" in server.daemon.run("restart", "cpu:9", status=1).stderr
