"""A machine's disks: the ``storage`` property, building it, and comparing it."""
