"""The steps between Deployed and in service, each with its own properties and state."""
