"""Fixtures for tests that use Kiln. pytest finds them through the package's entry point."""

import warnings
from collections.abc import Iterator

import pytest

import kiln


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--kiln-adapter",
        help="the adapter of the kiln_session fixture; by default a GPU, or else the CPU",
    )


@pytest.fixture(scope="session")
def kiln_daemon() -> Iterator[kiln.LocalDaemon]:
    """One private daemon for the whole run. Override it to give it flags."""
    with kiln.LocalDaemon() as daemon:
        yield daemon


@pytest.fixture
def kiln_session(
    kiln_daemon: kiln.LocalDaemon, request: pytest.FixtureRequest
) -> Iterator[kiln.Session]:
    """A new session on `kiln_daemon`, which is closed after the test.

    It first waits, so that a failure of work that the test never waited for is not lost.
    """
    adapter = request.config.getoption("kiln_adapter")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kiln.KilnWarning)
        session = kiln.connect(kiln_daemon.address, adapter, name="pytest")
    with session:
        yield session
        try:
            session.wait()
        except kiln.Error as error:
            # The test may have closed the session, or killed its worker, on purpose.
            if error.code not in ("FAILED_PRECONDITION", "ABORTED", "UNAVAILABLE"):
                raise
