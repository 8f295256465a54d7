"""Running the command as a process."""

import subprocess
import sys


def heat_plugins(*words, **options):
    command = [sys.executable, "-m", "heat_plugins", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **options)
