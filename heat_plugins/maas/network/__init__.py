"""A machine's interfaces and links: what is asked for, making it so, and undoing it."""
