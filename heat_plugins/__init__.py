"""Heat resources for bare metal and the cloud objects around it."""
