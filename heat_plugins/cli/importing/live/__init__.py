"""Reading a live MAAS region into a draft. Nothing here writes to MAAS."""
