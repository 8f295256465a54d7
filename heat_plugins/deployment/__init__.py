"""Deployment and DeploymentGroup: a machine's way from allocation to service and back."""
