"""What a MAAS region holds, and how that changes. Nothing here parses a request."""
