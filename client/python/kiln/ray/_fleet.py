"""Worlds that are shared out over a cluster."""

import copy
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import ray
from numpy.typing import ArrayLike, NDArray
from ray import exceptions
from ray.actor import ActorHandle

import kiln
from kiln import extend
from kiln.ray import _nodes, _sites
from kiln.ray._checkpoint import Arrays, Checkpoint
from kiln.ray._share import Build, ShareActor
from kiln.ray._sites import Site

if TYPE_CHECKING:
    from typing_extensions import Self

_ATTEMPTS = 3
_LOSS_CODES = ("ABORTED", "UNAVAILABLE")
_LOSS_TYPES = (
    exceptions.RayActorError,
    exceptions.ActorUnschedulableError,
    exceptions.ObjectLostError,
    exceptions.OutOfMemoryError,
)

Result = TypeVar("Result")


class Fleet:
    """Worlds on every adapter of a Ray cluster, in one share an adapter. For one thread at a time.

    A share that is lost is rebuilt. If only `step` has changed it, nothing is lost: it does its
    part of the call again, with a `KilnWarning`. If `run` has had it, every call raises ABORTED
    until `resume`. A call that loses a share three times, or finds no adapter left, raises
    UNAVAILABLE. Any other error in a share is raised once all shares have finished.

    Args:
        build: `build(session, worlds)` makes a share, for a `range` of worlds, and returns its
            parts by name. `step` writes the buffers among them and renders the sensors. It must
            make the same parts whenever it is given the same worlds.
        worlds: how many there are in all.
        backend: uses only the adapters with this `Adapter.backend`. By default all GPUs; or without
            any, the CPUs, with a warning.
        labels: uses only the nodes that have these Ray labels.
        address: that of a daemon which already runs on each node. By default a node gets one
            daemon, which all fleets share, for as long as any uses it.
        credentials: as in `kiln.connect`, for the daemons at `address`.
    """

    def __init__(
        self,
        build: Build,
        worlds: int,
        *,
        backend: str | None = None,
        labels: Mapping[str, str] | None = None,
        address: str | None = None,
        credentials: kiln.Credentials | None = None,
    ) -> None:
        if not ray.is_initialized():
            raise kiln.Error("a fleet needs a cluster: call ray.init first", "FAILED_PRECONDITION")
        self._build = build
        self._worlds = extend.integer("worlds", worlds, range(1, 2**32))
        self._backend = backend
        self._labels = extend.by_name("labels", labels)
        self._credentials = credentials
        self._name = f"fleet {uuid.uuid4().hex[:12]}"
        self._nodes = _nodes.Nodes(self._name, self._labels, address, credentials)
        self._closed = False
        self._warnings: list[str] = []
        # A share is known by its worlds, which never change. It has an actor unless it is lost.
        self._shares: list[range] = []
        self._actors: dict[range, ActorHandle] = {}
        self._sites: dict[range, Site] = {}
        self._checkpoints: dict[range, Checkpoint] = {}
        self._losses: dict[range, str] = {}
        # A function may have changed these in ways that no checkpoint holds.
        self._given_to_run: set[range] = set()
        # Those of them that have been lost, until `resume`.
        self._set_back: set[range] = set()
        try:
            self._on_each_share(lambda actor, _: actor.__ray_ready__.remote())
        except BaseException:
            self.close()
            raise

    @property
    def sites(self) -> dict[range, Site]:
        """Each share's worlds, in order, and where it was last built."""
        return {share: self._sites[share] for share in self._shares}

    def step(
        self,
        writes: Mapping[str, ArrayLike] | None = None,
        *,
        sensors: Iterable[str] | None = None,
        mask: ArrayLike | None = None,
        indices: ArrayLike | None = None,
        worlds: ArrayLike | None = None,
    ) -> dict[str, Arrays]:
        """Writes buffers, renders, and returns each sensor's outputs by name, in world order.

        If it refuses an argument, no share has changed.

        Args:
            writes: by the buffer's name, an array of its dtype with a row for every world.
            sensors: the names of those to render; by default all.
            mask: only these worlds are written and drawn, and have rows in the outputs.
            indices: the same, as a list, in whose order the outputs' rows are.
            worlds: either of those, as in `Buffer.write`.
        """
        self._check_usable()
        arrays = {
            name: self._per_world(f"the data for {name!r}", data)
            for name, data in extend.by_name("writes", writes).items()
        }
        chosen = extend.select(
            None, "the fleet", self._worlds, mask=mask, indices=indices, worlds=worlds
        )
        listed = None if chosen is None else chosen.listed
        flags = None if listed is None else np.isin(np.arange(self._worlds), listed)
        if isinstance(sensors, str):
            raise extend.refusal("sensors", "a list of names", sensors)
        names = list(
            self._checkpoints[self._shares[0]].frame_numbers if sensors is None else sensors
        )

        rows = {s: {name: _rows(array, s) for name, array in arrays.items()} for s in self._shares}
        masks = {s: None if flags is None else _rows(flags, s) for s in self._shares}
        for share, checkpoint in self._checkpoints.items():
            checkpoint.check_sensors(names)
            for name, data in rows[share].items():
                checkpoint.check_write(name, data)
        # Recorded first, so that a step which fails or is interrupted cannot lose its writes.
        for share, checkpoint in self._checkpoints.items():
            for name, data in rows[share].items():
                checkpoint.write(name, data, masks[share])

        answers = self._on_each_share(lambda actor, s: actor.step.remote(rows[s], names, masks[s]))
        for share, (_, frame_numbers) in answers.items():
            self._checkpoints[share].frame_numbers = frame_numbers
        drawn = [outputs for outputs, _ in answers.values()]
        order = slice(None) if listed is None else np.argsort(np.argsort(listed))
        return {
            name: {
                key: np.concatenate([each[name][key] for each in drawn])[order] for key in outputs
            }
            for name, outputs in drawn[0].items()
        }

    def run(
        self, function: Callable[..., Result], /, *per_world: ArrayLike, **common: object
    ) -> list[Result]:
        """Calls `function(share, *rows, **common)` on each share, and lists the results in order.

        Args:
            function: is given a `Share`. Arrays that reach it, or come from it, are read-only.
            *per_world: arrays with a row for every world, of which each share is given its own.
            **common: what all are given whole.
        """
        arrays = [self._per_world(f"array {i} of run", data) for i, data in enumerate(per_world)]

        def call(actor: ActorHandle, share: range) -> object:
            return actor.run.remote(function, [_rows(array, share) for array in arrays], common)

        try:
            return list(self._on_each_share(call).values())
        finally:
            self._given_to_run.update(self._actors)

    def checkpoint(self) -> None:
        """Copies the named buffers and frame numbers to this process, for rebuilt shares."""
        # What Ray hands over is read-only, and lies in its object store.
        self._checkpoints = copy.deepcopy(
            self._on_each_share(lambda actor, _: actor.checkpoint.remote())
        )

    def resume(self) -> list[range]:
        """Goes on after the loss of shares that `run` has had, which ABORTED tells of.

        The next call builds them anew, with their named buffers as the last `checkpoint` and later
        steps left them. The other shares have done their part of the call that found the loss.

        Returns:
            The worlds of each share that has gone back, in order.
        """
        lost, self._set_back = self._set_back, set()
        return [share for share in self._shares if share in lost]

    def close(self) -> None:
        """Ends the shares, and the daemons that were started for fleets and that none now uses."""
        if not self._closed and ray.is_initialized():
            while self._actors:
                ray.kill(self._actors.popitem()[1])
            self._nodes.release(closing=True)
        self._closed = True

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.ray.Fleet: {self._worlds} worlds in {len(self._shares)} shares>"

    def _per_world(self, name: str, data: ArrayLike) -> NDArray[Any]:
        array = np.asarray(data)
        if array.shape[:1] != (self._worlds,):
            raise kiln.InvalidArgumentError(
                f"{name} needs a row for each of {self._worlds} worlds, but is {list(array.shape)}"
            )
        return array

    def _check_usable(self) -> None:
        if self._closed:
            raise kiln.Error("the fleet has been closed", "FAILED_PRECONDITION")
        if lost := [share for share in self._shares if share in self._set_back]:
            causes = "; ".join(f"{_describe(share)}: {self._losses[share]}" for share in lost)
            raise kiln.Error(
                "the fleet has lost what run did to some worlds: resume() goes on from their last "
                f"checkpoint, and says which. It lost {causes}",
                "ABORTED",
            )

    def _on_each_share(self, call: Callable[[ActorHandle, range], object]) -> dict[range, Any]:
        """The answers to `call(actor, share)`, in order. Builds the shares that have no actor."""
        self._check_usable()
        answers: dict[range, Any] = {}
        try:
            for _ in range(_ATTEMPTS):
                if not self._actors or len(self._actors) < len(self._shares):
                    self._build_missing_shares()
                waiting = [(s, actor) for s, actor in self._actors.items() if s not in answers]
                answers |= self._collect({share: call(actor, share) for share, actor in waiting})
                self._check_usable()
                if len(answers) == len(self._shares):
                    return {share: answers[share] for share in self._shares}
        finally:
            # Only now, since a filter may turn a warning into an exception.
            messages, self._warnings = self._warnings, []
            extend.warn(*messages)
        share = next(share for share in self._shares if share not in answers)
        raise kiln.Error(
            f"{_describe(share)} was lost {_ATTEMPTS} times in one call: {self._losses[share]}",
            "UNAVAILABLE",
        )

    def _collect(self, calls: Mapping[range, object]) -> dict[range, Any]:
        """Waits for all. A share that turns out to be lost has no answer, and loses its actor."""
        answers, errors = {}, []
        for share, call in calls.items():
            try:
                answers[share] = ray.get(call)
            except exceptions.RayError as error:
                if not _is_loss(error):
                    errors.append(error)
                    continue
                self._losses[share] = _nodes.reason(error)
                if share in self._given_to_run:
                    self._given_to_run.remove(share)
                    self._set_back.add(share)
                if share in self._actors:
                    ray.kill(self._actors.pop(share))
        if errors:
            raise errors[0]
        return answers

    def _build_missing_shares(self) -> None:
        started, calls = {}, {}
        try:
            sites = self._find_sites()
            self._shares = self._shares or _sites.split(self._worlds, len(sites))
            taken = {share: self._sites[share] for share in self._actors}
            for share in [share for share in self._shares if share not in taken]:
                site = taken[share] = _sites.least_loaded(sites, taken)
                actor = ray.remote(ShareActor).options(**_nodes.pinned_to(site.node)).remote()
                started[share] = actor
                calls[share] = actor.build.remote(
                    self._build,
                    share,
                    site,
                    fleet=self._name,
                    credentials=self._credentials,
                    checkpoint=self._checkpoints.get(share),
                )
            for share, first in self._collect(calls).items():
                self._actors[share], self._sites[share] = started.pop(share), taken[share]
                if first is None:
                    self._warn_of_rebuild(share)
                else:
                    self._checkpoints[share] = copy.deepcopy(first)
        finally:
            for actor in started.values():
                ray.kill(actor)
            self._nodes.release(closing=False)

    def _find_sites(self) -> list[Site]:
        found, failures = self._nodes.discover()
        sites = _sites.usable(found, self._backend)
        if not sites:
            nodes = f"node with the labels {self._labels}" if self._labels else "node"
            adapter = f"{self._backend} adapter" if self._backend else "adapter"
            problem = f"no living {nodes} has a working {adapter}"
            if backends := sorted({site.adapter.backend for site in found}):
                problem += f"; their back ends are {', '.join(backends)}"
            raise kiln.Error("; ".join([problem, *failures]), "UNAVAILABLE")
        self._warnings += failures
        if self._backend is None and not sites[0].adapter.is_gpu:
            self._warnings.append("no node has a working GPU, so the fleet uses their CPUs")
        return sites

    def _warn_of_rebuild(self, share: range) -> None:
        site = self._sites[share]
        self._warnings.append(
            f"{_describe(share)} was rebuilt on {site.adapter.name} of node {site.node}. The "
            f"cause: {self._losses[share]}"
        )


def _rows(array: NDArray[Any], share: range) -> NDArray[Any]:
    return array[share.start : share.stop]


def _describe(share: range) -> str:
    return f"the share of worlds {share[0]} to {share[-1]}"


def _is_loss(error: Exception) -> bool:
    """Whether the share's process, node, daemon or worker died, rather than its code failed."""
    if isinstance(error, exceptions.RayTaskError):
        return isinstance(error.cause, kiln.Error) and error.cause.code in _LOSS_CODES
    return isinstance(error, _LOSS_TYPES)
