"""heat-plugins import: a source fills a draft, which is split into stacks and written."""

import importlib
import warnings

# Standard error is for what was skipped, and Heat's own imports would bury that in deprecations.
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    importlib.import_module("heat.engine.resource")
