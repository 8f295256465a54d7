"""The two types, with their requests and attributes."""
