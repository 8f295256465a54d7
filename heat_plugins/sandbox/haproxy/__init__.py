"""Load balancers that carry traffic: an HAProxy for each, set up from Octavia's own templates.

As with an amphora, the provider in Octavia's process renders a configuration (``driver``) and sends
it to an ``agent``, so traffic flows on while Octavia is down.
"""
