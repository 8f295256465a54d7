"""OS::Nova::Compute: Heat's server, with images and flavors by description, and floating IPs."""
