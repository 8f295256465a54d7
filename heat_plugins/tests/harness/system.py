"""Programs that come from the system's packages."""

import os
import shutil


def program(test, name):
    """Its path. Without it the test is skipped, except in CI, where .ci/run installs it."""
    path = shutil.which(name)
    if path is None and not os.environ.get("CI"):
        test.skipTest(f"needs {name}")
    return path or name
