"""One module for each MAAS resource type."""
