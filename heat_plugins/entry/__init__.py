"""The directory named in plugin_dirs. Heat imports all of it under a second name."""
