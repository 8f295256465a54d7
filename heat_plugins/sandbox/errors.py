"""What the sandbox raises."""

from heat_plugins.core.errors import PluginError


class SandboxError(PluginError):
    """The sandbox cannot do what was asked."""


class MissingProgram(SandboxError):
    """A server that comes from the system's packages is not installed."""


class MissingRights(SandboxError):
    """This user, or this kernel, cannot make the namespaces that a service needs."""
