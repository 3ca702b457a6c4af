"""How what kernels print reaches Python."""

import gc
import sys
import weakref

import pytest

import kiln

SAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void say(uniform int number, RWStructuredBuffer<int> word) {
  printf("number %d\\n", number);
  word[number] = 1;
}"""


def say(session, number):
    """From 4 on, it overruns."""
    args = {"number": number, "word": session.buffer(shape=4, dtype="i4")}
    return session.dispatch(session.compile(SAY), 1, args)


def test_the_text_goes_to_sys_stdout(session, capsys):
    say(session, 1).wait()
    with pytest.raises(kiln.Error, match="out of bounds"):
        say(session, 4).wait()
    assert capsys.readouterr().out == "number 1\nnumber 4\n"


def test_a_callback_may_use_its_session_and_does_not_keep_it_alive(kiln_daemon, capsys):
    class Program:
        def __init__(self):
            self.session = kiln.connect(kiln_daemon.address, "cpu", on_print=self.hear)

        def hear(self, text):
            self.session.wait()
            self.heard = text

    program = Program()
    say(program.session, 2).wait()
    assert (program.heard, capsys.readouterr().out) == ("number 2\n", "")
    alive = weakref.ref(program.session)
    del program
    gc.collect()
    assert alive() is None


def test_a_callbacks_exception_is_raised_but_hides_no_failure(kiln_daemon, monkeypatch):
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", lambda what: unraisable.append(what.exc_type))
    with kiln.connect(kiln_daemon.address, "cpu", on_print=lambda text: {}[text]) as session:
        with pytest.raises(KeyError, match="number 1"):
            say(session, 1).wait()
        with pytest.raises(kiln.Error, match="out of bounds"):
            say(session, 4).wait()
    assert unraisable == [KeyError]
