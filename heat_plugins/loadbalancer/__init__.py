"""Load-balancer nodes: one lifecycle over Octavia and Rackspace Cloud Load Balancers."""
