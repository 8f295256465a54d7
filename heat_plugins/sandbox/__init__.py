"""Real OpenStack services on loopback, and a MAAS simulator."""
