"""Deciding what happens to each machine. It loads without Heat, and makes no request."""
