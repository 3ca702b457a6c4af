"""Reads a USD stage through `usd-core`."""
