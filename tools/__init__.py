"""The tasks behind `./dev`. Each runs from the repository's root, inside the pinned environment."""
