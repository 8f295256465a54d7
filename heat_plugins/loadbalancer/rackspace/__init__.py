"""Rackspace Cloud Load Balancers, reached with the account of the operator."""
