"""Programs that the sandbox runs, each in a process of its own. Nothing else imports them."""
