"""Checks the deployment files with their own tools, and runs the command lines in them.

The test stands in for systemd, the container engine and the kubelet. See docs/deploy.md.
"""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tomllib

import kiln

UNIT = Path("deploy/systemd/kiln@.service")
UNIT_CONFIG = Path("deploy/systemd/kilnd.toml")
MANUAL = Path("docs/deploy.md").read_text().replace("\\\n", "")
SERVICE_HOST = "kiln.kiln.svc"
PATIENCE_SECONDS = 60

connect = functools.partial(kiln.connect, adapter="cpu")


def run(command, **options):
    """Gives what `command` prints, which must succeed."""
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False, **options
    )
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def needs(*programs):
    absent = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(absent), reason=f"{' and '.join(absent)} is not installed")


def in_manual(pattern):
    """What the pattern's group matches, in the one line of the manual that it fits."""
    [found] = re.findall(f"^{pattern}$", MANUAL, re.MULTILINE)
    return found


class Host:
    """A machine or a container: a scratch folder for its files, and free ports for its own."""

    def __init__(self, stack):
        self.stack = stack
        # pytest's folders are too long for a socket's path.
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.ports = {}
        self.environment = {
            "PATH": os.environ["PATH"],
            # By its whole path, since the image sets PATH.
            "CXX": shutil.which(os.environ.get("CXX", "c++")),
            # Only the CPU adapter is tested.
            "CUDA_VISIBLE_DEVICES": "",
            "HIP_VISIBLE_DEVICES": "-1",
        }

    def path(self, path):
        return self.root / path.lstrip("/")

    def address(self, port):
        if port not in self.ports:
            # While this is bound, only a server that names the port can get it.
            holder = self.stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            self.ports[port] = holder.getsockname()[1]
        return f"127.0.0.1:{self.ports[port]}"

    def moved(self, text):
        text = re.sub(r"/(etc|opt|run|var)/", rf"{self.root}\g<0>", text)
        return re.sub(r"[\d.]{7,}:(\d+)", lambda match: self.address(int(match[1])), text)

    def write(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)

    def mount(self, path, folder):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).symlink_to(folder)

    def unpack(self, folder):
        for program in ("kiln", "kilnd"):
            self.mount(f"{folder}/bin/{program}", Path(program).absolute())

    def run(self, command):
        return run(list(map(self.moved, command)), env=self.environment)

    def start(self, command, under=(), **variables):
        """Starts a daemon, whose log is in the file `log`, and is shown if the test fails."""
        log = self.stack.enter_context(tempfile.NamedTemporaryFile(dir=self.root))  # noqa: SIM115
        daemon = subprocess.Popen(
            [*under, *map(self.moved, command)], env=self.environment | variables, stderr=log
        )
        daemon.log = Path(log.name)
        self.stack.callback(lambda: print(daemon.log.read_text()))
        self.stack.callback(daemon.wait)
        self.stack.callback(daemon.kill)
        return daemon


@pytest.fixture
def new_host():
    with contextlib.ExitStack() as stack:
        yield lambda: Host(stack)


class Run:
    """A client in the middle of its work."""

    def __init__(self, address, **options):
        self.session = connect(address, name="old", **options)
        self.buffer = self.session.buffer(np.arange(4, dtype="i4"))

    def finish(self):
        """Compiles too, for which a daemon that has handed over still needs its own programs."""
        source = """[shader("compute")] [numthreads(4, 1, 1)]
            void twice(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<int> x) {
              x[id.x] *= 2;
            }"""
        with self.session as session:
            session.dispatch(session.compile(source), threads=4, args={"x": self.buffer})
            assert self.buffer.numpy().tolist() == [0, 2, 4, 6]


def check_hand_over(address, old, new, *runs):
    """New sessions must go to `new`, while `old` finishes `runs` and then exits."""
    wait_until(lambda: "listening on" in new.log.read_text())
    with connect(address, name="new") as session:
        named = [each for each in kiln.list_sessions(address) if each.name]
        assert [each.name for each in named if not each.draining_at] == ["new"]
        for each in runs:
            assert old.poll() is None
            each.finish()
        assert old.wait(PATIENCE_SECONDS) == 0
        assert session.buffer(shape=(1,), dtype="i4").numpy().tolist() == [0]
    connect(address).close()  # The old daemon has not taken the socket with it.


def metrics(address):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics", timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


# systemd


def unit_settings():
    settings = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", UNIT.read_text(), re.MULTILINE):
        settings[key] += shlex.split(value)
    return settings


class Systemd:
    """Installs the unit's files on a host, and starts its instances."""

    def __init__(self, host):
        self.host = host
        self.settings = unit_settings()
        self.config = tomllib.loads(host.moved(UNIT_CONFIG.read_text()))
        [self.address] = self.config["listen"]
        [user] = self.settings["User"]
        config = UNIT_CONFIG.read_text().replace(f'group = "{user}"', f'group = "{os.getgid()}"')
        host.write(in_manual(r"install .* systemd/kilnd.toml (\S+)"), host.moved(config))
        for key, parent in (("RuntimeDirectory", "/run"), ("CacheDirectory", "/var/cache")):
            host.path(parent).joinpath(*self.settings[key]).mkdir(parents=True)

    def start(self, release, under=()):
        """Returns once the daemon has said that it is ready, as `systemctl start` does."""
        self.host.unpack(f"/opt/kiln/{release}")
        manager = self.host.stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(self.host.path(f"notify-{release}")))
        manager.settimeout(PATIENCE_SECONDS)
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        command = [word.replace("%i", release) for word in self.settings["ExecStart"]]
        daemon = self.host.start(command, under, NOTIFY_SOCKET=manager.getsockname())
        message, [(_, _, sender)], *_ = manager.recvmsg(4096, socket.CMSG_SPACE(12))
        assert b"READY=1" in message.split()
        daemon.manager = manager
        daemon.notifier = int.from_bytes(sender[:4], "little")
        return daemon

    def upgrade(self, under=lambda _: ()):
        """Follows the manual, under a live session. Gives the new daemon."""
        old = self.start("0.1.0", under("old"))
        live = Run(self.address)
        new = self.start("0.2.0", under("new"))
        self.host.run(shlex.split(in_manual(r"(/opt/kiln/\S+ drain .*)")))
        check_hand_over(self.address, old, new, live)
        return new


@needs("systemd-analyze")
def test_systemd_accepts_the_unit_and_finds_it_hardened(new_host):
    host = new_host()
    host.unpack("/opt/kiln/0.1.0")
    host.write("kiln@0.1.0.service", host.moved(UNIT.read_text()))
    unit = host.path("kiln@0.1.0.service")
    # It only warns of a setting that it cannot read.
    verified = run(["sh", "-c", 'systemd-analyze verify "$0" 2>&1', unit])
    assert unit.name not in verified
    # Out of 100, where a unit with no hardening has 96.
    run(["systemd-analyze", "security", "--offline=true", "--threshold=25", unit])


@needs("systemd-sysusers")
@pytest.mark.skipif(os.geteuid() != 0, reason="systemd-sysusers gives its files to root")
def test_the_units_user_and_the_sockets_group_are_made(tmp_path):
    (tmp_path / "etc").mkdir()
    users = Path("deploy/systemd/sysusers.conf").read_text()
    run(["systemd-sysusers", "--root", tmp_path, "-"], input=users)
    [user] = unit_settings()["User"]
    group = tomllib.loads(UNIT_CONFIG.read_text())["group"]
    assert re.search(f"^{user}:", (tmp_path / "etc/passwd").read_text(), re.MULTILINE)
    assert re.search(f"^{group}:", (tmp_path / "etc/group").read_text(), re.MULTILINE)


def test_the_unit_reports_its_state_and_is_upgraded_under_a_session(new_host):
    systemd = Systemd(new_host())
    daemon = systemd.upgrade()
    assert daemon.notifier == daemon.pid  # systemd hears only the main process.
    assert "kiln_adapter_up" in metrics(systemd.config["metrics-listen"])
    assert any(
        systemd.host.path("/var/cache").joinpath(*systemd.settings["CacheDirectory"]).iterdir()
    )

    systemd.host.run(
        [word.replace("$MAINPID", str(daemon.pid)) for word in systemd.settings["ExecReload"]]
    )
    wait_until(lambda: "reloaded its" in daemon.log.read_text())

    daemon.terminate()
    while b"STOPPING=1" not in daemon.manager.recv(4096).split():
        pass
    assert daemon.wait(PATIENCE_SECONDS) == 0
    assert systemd.config["drain-timeout"] < int(*systemd.settings["TimeoutStopSec"])


def system_calls(names):
    """Expands systemd's groups among `names`."""
    calls = set()
    for name in names:
        if name.startswith("@"):
            listing = run(["systemd-analyze", "syscall-filter", name])
            calls |= system_calls(re.findall(r"^ +(@?[\w-]+)$", listing, re.MULTILINE))
        else:
            calls.add(name)
    return calls


@needs("systemd-analyze", "strace")
def test_the_units_filters_allow_all_that_the_daemon_calls(new_host):
    host = new_host()
    if subprocess.run(["strace", "-o", os.devnull, "true"], check=False).returncode != 0:
        pytest.skip("this user may not trace processes")
    systemd = Systemd(host)
    # With -D the daemon stays this process's child, and so is stopped if the test fails.
    daemon = systemd.upgrade(lambda name: ["strace", "-Df", "-o", host.path(f"{name}.trace")])
    host.run(["/opt/kiln/0.2.0/bin/kiln", "doctor", "--address", "unix:///run/kiln/kiln.sock"])
    kiln.restart_adapter("cpu:0", systemd.address)
    assert "kiln_adapter_up" in metrics(systemd.config["metrics-listen"])
    daemon.terminate()
    ended = re.compile(rf"^{daemon.pid} +\+\+\+ exited with 0", re.MULTILINE)
    wait_until(lambda: ended.search(host.path("new.trace").read_text()))

    trace = host.path("old.trace").read_text() + host.path("new.trace").read_text()
    called = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert {"memfd_create", "landlock_create_ruleset"} <= called  # Workers were followed.
    assert called - system_calls(systemd.settings["SystemCallFilter"]) == set()
    families = set(re.findall(r" socket\((\w+)", trace))
    assert "AF_UNIX" in families
    assert families - set(systemd.settings["RestrictAddressFamilies"]) == set()


# The container


def image():
    """The arguments of each kind of instruction in the last stage of the container file."""
    stage = Path("deploy/container/Containerfile").read_text().rpartition("\nFROM ")[2]
    instructions = defaultdict(list)
    for name, rest in re.findall(r"^([A-Z]+) (.*)$", stage.replace("\\\n", ""), re.MULTILINE):
        instructions[name].append(rest)
    return instructions


def as_this_user(text):
    user, group = image()["USER"][0].split(":")
    text = text.replace(f"{user}:{group}", f"{os.getuid()}:{os.getgid()}")
    text = text.replace(f"--owner {user}", f"--owner {os.getuid()}")
    return re.sub(rf"(?<=--group ){group}\b|(?<=GROUP=){group}\b", str(os.getgid()), text)


def new_container(host, mounts):
    """Gives `host` the image's programs, folders and variables, and then `mounts` over them."""
    instructions = image()
    archive, folder = instructions["ADD"][0].split()
    host.unpack(folder + archive.removesuffix(".tar.xz"))
    [making_folders] = [line for line in instructions["RUN"] if line.startswith("install ")]
    host.run(shlex.split(as_this_user(making_folders)))
    for setting in as_this_user(instructions["ENV"][0]).split():
        name, value = setting.split("=")
        host.environment[name] = host.moved(value)
    for path, source in mounts.items():
        if host.path(path).exists():
            host.path(path).rmdir()
        host.mount(path, source)
    return host


def entry_point():
    return json.loads(image()["ENTRYPOINT"][0])


def test_the_container_is_healthy_and_is_upgraded_under_a_session(new_host):
    machine = new_host()
    machine.run(shlex.split(as_this_user(in_manual("(install --directory .*)"))))
    outside, inside = in_manual(r"docker run .* --volume (/\S+):(\S+) .*")
    first, second = (new_container(new_host(), {inside: machine.path(outside)}) for _ in range(2))
    address = machine.moved("unix:///run/kiln/kiln.sock")
    health_check = json.loads(image()["HEALTHCHECK"][0].removeprefix("CMD"))
    unhealthy = subprocess.run(health_check, env=first.environment, check=False)
    assert unhealthy.returncode == 1

    old = first.start(entry_point())
    wait_until(lambda: "listening on" in old.log.read_text())
    first.run(health_check)
    live = Run(address)
    new = second.start(entry_point())
    wait_until(lambda: "standing by" in new.log.read_text())
    second.run(shlex.split(in_manual(r"docker exec \S+ (.*)")))
    check_hand_over(address, old, new, live)
    second.run(health_check)


# Kubernetes


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """What the kustomizations and the manual's lines make, by kind and name."""
    # kustomize refuses the links that Bazel lays out.
    folder = shutil.copytree("deploy/kubernetes", tmp_path_factory.mktemp("deploy") / "kubernetes")
    # The environment has no YAML library, but buf turns it into JSON.
    to_json = "buf convert --type google.protobuf.Struct --from -#format=yaml --to -#format=json"
    made = {}
    for part in (folder, folder / "clients"):
        for document in run(["kustomize", "build", part]).split("\n---\n"):
            each = json.loads(run(to_json.split(), input=document))
            made[each["kind"], each["metadata"]["name"]] = each

    for line in re.findall("^.*openssl .*$", MANUAL, re.MULTILINE):
        run(line.replace(f"DNS:{SERVICE_HOST}", "IP:127.0.0.1"), shell=True, cwd=folder)
    for kind, name, flags in re.findall(r"create (secret generic|configmap) (\S+) (.*)", MANUAL):
        files = re.findall(r"--from-file=(\S+)=(\S+)", flags)
        data = {key: (folder / file).read_text() for key, file in files}
        made["ConfigMap" if kind == "configmap" else "Secret", name] = {"data": data}
    return made


class Pod:
    """Sets a pod's one container up on `host` as the kubelet of `node` would."""

    def __init__(self, spec, host, node, objects):
        self.spec = spec
        [self.container] = spec["containers"]
        self.host = host
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = {}
        for mount in self.container["volumeMounts"]:
            match volumes[mount["name"]]:
                case {"hostPath": {"path": path, "type": kind}}:
                    if kind == "DirectoryOrCreate":
                        node.path(path).mkdir(parents=True, exist_ok=True)
                    mounts[mount["mountPath"]] = node.path(path)
                case {"configMap": {"name": name}}:
                    for key, text in objects["ConfigMap", name]["data"].items():
                        host.write(f"{mount['mountPath']}/{key}", host.moved(text))
                case {"secret": {"secretName": name}}:
                    for key, text in objects["Secret", name]["data"].items():
                        host.write(f"{mount['mountPath']}/{key}", text)
        new_container(host, mounts)
        for variable in self.container.get("env", []):
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                value = objects["Secret", source["name"]]["data"][source["key"]]
            else:
                value = host.moved(variable["value"])
            host.environment[variable["name"]] = value

    def port(self, name):
        [port] = [each["containerPort"] for each in self.container["ports"] if each["name"] == name]
        return self.host.address(port)

    def passes(self, probe):
        if asked := self.container[probe].get("exec"):
            ran = subprocess.run(asked["command"], env=self.host.environment, check=False)
            return ran.returncode == 0
        asked = self.container[probe]["grpc"]
        request = json.dumps({"service": asked.get("service", "")})
        address = self.host.address(asked["port"])
        command = ["grpcurl", "-plaintext", "-d", request, address, "grpc.health.v1.Health/Check"]
        return b'"SERVING"' in subprocess.run(command, capture_output=True, check=False).stdout

    def start(self):
        """Returns once the pod is ready."""
        for container in self.spec["initContainers"]:
            self.host.run(list(map(as_this_user, container["command"])))
        self.daemon = self.host.start(entry_point() + self.container["args"])
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            wait_until(lambda probe=probe: self.passes(probe))


class Cluster:
    """One node, and the pods on it."""

    def __init__(self, new_host, objects):
        self.new_host = new_host
        self.objects = objects
        self.node = new_host()

    def start_daemon(self):
        spec = self.objects["DaemonSet", "kiln"]["spec"]["template"]["spec"]
        pod = Pod(spec, self.new_host(), self.node, self.objects)
        pod.start()
        return pod

    def client(self, name, endpoint):
        """An example's pod, for which the Service leads to the pod `endpoint`."""
        pod = Pod(self.objects["Pod", name]["spec"], self.new_host(), self.node, self.objects)
        [port] = self.objects["Service", "kiln"]["spec"]["ports"]
        if pod.host.environment["KILN_ADDRESS"] == f"{SERVICE_HOST}:{port['port']}":
            pod.host.environment["KILN_ADDRESS"] = endpoint.port(port["targetPort"])
        else:
            assert pod.host.environment["KILN_ADDRESS"].startswith("unix://")
        return pod


def test_the_manifests_agree_with_each_other(objects):
    daemons = objects["DaemonSet", "kiln"]["spec"]
    pod = daemons["template"]["spec"]
    service = objects["Service", "kiln"]
    assert "{name}.{namespace}.svc".format(**service["metadata"]) == SERVICE_HOST
    assert service["spec"]["selector"].items() <= daemons["template"]["metadata"]["labels"].items()
    # The order that the upgrade's test follows.
    assert daemons["updateStrategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}

    [name] = [volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume]
    config = tomllib.loads(objects["ConfigMap", name]["data"]["kilnd.toml"])
    assert config["drain-timeout"] < pod["terminationGracePeriodSeconds"]

    assert image()["USER"] == ["{runAsUser}:{runAsGroup}".format(**pod["securityContext"])]
    local, remote = (objects["Pod", name]["spec"] for name in ("local-client", "remote-client"))
    [group] = local["securityContext"]["supplementalGroups"]
    assert f"KILND_GROUP={group}" in image()["ENV"][0].split()
    containers = (
        pod["initContainers"] + pod["containers"] + local["containers"] + remote["containers"]
    )
    version = run(["./kilnd", "--version"]).split()[-1]
    assert {container["image"].rpartition(":")[2] for container in containers} == {version}


def test_both_clients_reach_the_daemon_set_and_the_port_needs_tls_and_the_token(new_host, objects):
    cluster = Cluster(new_host, objects)
    pod = cluster.start_daemon()
    local, remote = (cluster.client(name, pod) for name in ("local-client", "remote-client"))
    for client in (local, remote):
        report = client.host.run(client.container["command"])
        assert re.search("^ok +cpu:0 kernels", report, re.MULTILINE)
    assert 'tenant="token:vision"' in metrics(pod.port("metrics"))
    assert json.loads(pod.daemon.log.read_text().splitlines()[0])["process"] == "kilnd"

    variables = remote.host.environment
    with pytest.raises(kiln.Error, match="needs a token"):
        connect(
            variables["KILN_ADDRESS"], credentials=kiln.Credentials(tls_ca=variables["KILN_TLS_CA"])
        )
    with pytest.raises(kiln.Error) as in_the_clear:
        connect(
            variables["KILN_ADDRESS"], credentials=kiln.Credentials(token=variables["KILN_TOKEN"])
        )
    assert in_the_clear.value.code == "UNAVAILABLE"


def test_a_pod_that_is_drained_stays_alive_for_its_sessions(new_host, objects):
    pod = Cluster(new_host, objects).start_daemon()
    with connect(pod.host.environment["KILN_ADDRESS"]):
        pod.host.run(["kiln", "drain"])
        wait_until(lambda: not pod.passes("readinessProbe"))
        assert pod.passes("livenessProbe")
    assert pod.daemon.wait(PATIENCE_SECONDS) == 0
    assert not pod.passes("livenessProbe")


def test_a_rolling_update_ends_neither_a_local_nor_a_remote_session(new_host, objects):
    cluster = Cluster(new_host, objects)
    old = cluster.start_daemon()
    address = cluster.client("local-client", old).host.environment["KILN_ADDRESS"]
    remote = cluster.client("remote-client", old).host.environment
    credentials = kiln.Credentials(token=remote["KILN_TOKEN"], tls_ca=remote["KILN_TLS_CA"])
    runs = Run(address), Run(remote["KILN_ADDRESS"], credentials=credentials)

    new = cluster.start_daemon()
    # The Service may send it clients as soon as it is ready.
    connect(new.port("grpc"), credentials=credentials).close()
    old.daemon.terminate()
    wait_until(lambda: not old.passes("readinessProbe"))
    check_hand_over(address, old.daemon, new.daemon, *runs)
    assert new.passes("readinessProbe")
