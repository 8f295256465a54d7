"""The panel as an application of Django."""

from django import apps


class Dashboard(apps.AppConfig):
    name = "heat_plugins.dashboard"
    label = "heat_plugins"
