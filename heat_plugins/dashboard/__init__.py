"""The Fleets panel of Horizon. It talks only to Heat's API, with the user's own token."""
