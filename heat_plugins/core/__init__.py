"""What every resource type shares; knows no particular service."""
