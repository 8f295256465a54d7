"""Measurements on the sandbox. docs/performance.md has the figures and the method."""
