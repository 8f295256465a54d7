"""Simulated machines that boot, as light containers with real cloud-init."""
