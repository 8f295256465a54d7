"""MAAS: its API, the shared watch, and a resource type for each of its objects."""
