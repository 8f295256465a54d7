"""A client for the MAAS 2.0 API. It knows nothing of Heat."""
