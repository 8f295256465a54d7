"""Rackspace Cloud Load Balancers on loopback: Mimic, and a layer for what it lacks."""
