"""The plan of a whole stack, which Heat's own dry run carries to the user."""
