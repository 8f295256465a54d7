"""Adds Fleets to the Orchestration group, ahead of Stacks."""

PANEL = "fleets"
PANEL_DASHBOARD = "project"
PANEL_GROUP = "orchestration"
ADD_PANEL = "heat_plugins.dashboard.panel.Fleets"
ADD_INSTALLED_APPS = ["heat_plugins.dashboard"]
