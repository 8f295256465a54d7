"""The heat-plugins command: one module for each subcommand."""
