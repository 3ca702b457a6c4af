"""The renderer's benchmark. docs/performance.md gives its method."""
