"""Measurements on the sandbox. docs/develop/benchmarks.md has the figures and the method."""
