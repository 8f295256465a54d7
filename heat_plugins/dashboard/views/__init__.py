"""The pages. ``access.page`` gives each its connection to Heat."""
