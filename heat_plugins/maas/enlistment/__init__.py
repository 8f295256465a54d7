"""A machine's entry in MAAS: finding it, its settings and tags, and its commissioning."""
