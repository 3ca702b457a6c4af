"""Programs that kiln-reader runs, for the formats whose libraries are Python's."""

import resource


def confine(seconds: int, gigabytes: int) -> None:
    """Sets this process's limits, in place of those that kiln-reader has for itself."""
    for kind, most in (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, gigabytes << 30):
        _, hard = resource.getrlimit(kind)
        soft = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (soft, hard))
