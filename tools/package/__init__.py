"""Makes what users install: the archive and the wheel."""
