"""Stacks and their members, through Heat's API. It loads without Heat, and prints nothing.

The command, the OpenStackClient plugin and the Horizon panel are all built on it.
"""
