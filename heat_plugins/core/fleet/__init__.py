"""What every type that can wipe a machine shares."""
