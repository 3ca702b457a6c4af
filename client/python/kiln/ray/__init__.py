"""Shares worlds out over a Ray cluster. Start from `Fleet`. It needs the `ray` package."""

from kiln.ray._fleet import Fleet
from kiln.ray._share import Share
from kiln.ray._sites import Site

__all__ = ["Fleet", "Share", "Site"]
