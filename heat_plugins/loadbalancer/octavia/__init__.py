"""Octavia, reached with the credentials of the stack."""
