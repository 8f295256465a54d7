"""Build shim; the package is described in pyproject.toml."""

import setuptools

setuptools.setup()
