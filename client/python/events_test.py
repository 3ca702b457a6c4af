"""Events, and the graphs that fork, change and are timed."""

import pytest

import kiln


def add(session, saxpy, a, x, y, **options):
    return session.dispatch(saxpy, 2, {"a": a, "n": 2, "x": x, "y": y}, **options)


def test_two_streams_take_turns(session, saxpy):
    values = [session.buffer([1, 1], dtype="f4"), session.buffer(shape=2)]
    streams = [None, session.stream()]
    turn = session.event()
    assert turn.done()
    for i in range(30):
        session.wait_event(turn, stream=streams[i % 2])
        add(session, saxpy, 1, values[i % 2], values[1 - i % 2], stream=streams[i % 2])
        turn.record(stream=streams[i % 2])
    turn.wait()
    assert turn.done()
    assert values[0].numpy()[0] == 1_346_269  # The 31st of Fibonacci's numbers.


def test_timed_events_are_in_order(session):
    buffer = session.buffer(shape=1 << 20)
    start, end = session.event(timed=True), session.event(timed=True)
    start.record()
    session.fill(buffer, 1)
    end.record()
    assert end.elapsed_ns_since(start) > 0
    assert start.elapsed_ns_since(end) == 0
    with pytest.raises(kiln.Error, match="event 'plain'"):
        end.elapsed_ns_since(session.event(label="plain"))


def test_a_graph_forks_and_joins(session, saxpy):
    ones = session.buffer([1, 1], dtype="f4")
    root, left, right = (session.buffer(shape=2) for _ in range(3))
    side, fork, join = session.stream(), session.event(), session.event()
    with session.capture() as graph:
        add(session, saxpy, 1, ones, root)
        fork.record()
        session.wait_event(fork, stream=side)
        add(session, saxpy, 100, root, right, stream=side)
        join.record(stream=side)
        add(session, saxpy, 2, root, left)
        session.wait_event(join)
        add(session, saxpy, 1, right, left)
    graph.launch()
    assert left.numpy().tolist() == [102, 102]


def test_a_launchs_changes_hold_for_it_alone(session, saxpy):
    x, y = session.buffer([1, 2, 3], dtype="f4"), session.buffer(shape=2)
    with session.capture(label="tick") as graph:
        add(session, saxpy, 1, x, y, label="add")
    graph.launch(args={"add": {"a": 10}})
    graph.launch()
    graph.launch(args={"add": {"a": 100, "x": x[1:]}})
    assert y.numpy().tolist() == [211, 322]
    with pytest.raises(kiln.InvalidArgumentError, match="0 threads"):
        graph.launch(threads={"add": 0}).wait()
    with pytest.raises(kiln.InvalidArgumentError, match=r"graph 'tick' has no dispatch .* 'sub'"):
        graph.launch(args={"sub": {}})
    with pytest.raises(kiln.InvalidArgumentError, match="args takes a mapping by name"):
        graph.launch(args=["add"])


def test_a_timed_launch_has_a_time_for_each_label(session):
    buffer, texture = session.buffer(shape=(4, 4)), session.texture(shape=(4, 4), levels=2)
    with session.capture() as graph:
        session.fill(buffer, 1, label="fill")
        session.copy(buffer[:1], buffer[1:2])
        texture.copy_from(buffer, label="upload")
        texture.generate_mips(label="mips")
    completion = graph.launch(timed=True).wait()
    times = dict(completion.steps)
    assert list(times) == ["fill", "upload", "mips"]
    assert sum(times.values()) <= completion.device_ns
    assert graph.launch().wait().steps == ()


def test_a_failure_names_every_label(session, saxpy):
    short, stream = session.buffer(shape=1), session.stream(label="physics")
    with session.capture(label="tick") as graph:
        add(session, saxpy, 1, short, short, label="integrate")
    with pytest.raises(kiln.Error, match=r"'physics'.*'tick'.*'saxpy' of step 'integrate'"):
        graph.launch(stream=stream).wait()
