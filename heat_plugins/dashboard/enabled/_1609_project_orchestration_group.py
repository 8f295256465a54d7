"""The menu group of the panel. heat-dashboard, where it is installed, declares the same one."""

PANEL_GROUP = "orchestration"
PANEL_GROUP_NAME = "Orchestration"
PANEL_GROUP_DASHBOARD = "project"
