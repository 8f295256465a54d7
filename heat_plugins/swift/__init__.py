"""Signals that machines send to Swift, by a PUT to a temporary URL."""
