"""A MAAS simulator that follows recordings of the real API, oddities included."""

from heat_plugins.sandbox.maas.adapter import Adapter
from heat_plugins.sandbox.maas.control import Control
from heat_plugins.sandbox.maas.control_client import ControlClient
from heat_plugins.sandbox.maas.oauth import API_KEY, OTHER_KEY, USER_KEY
from heat_plugins.sandbox.maas.server import Server
from heat_plugins.sandbox.maas.simulator import Simulator

__all__ = [
    "API_KEY",
    "OTHER_KEY",
    "USER_KEY",
    "Adapter",
    "Control",
    "ControlClient",
    "Server",
    "Simulator",
]
