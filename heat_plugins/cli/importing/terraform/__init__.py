"""Reading a Terraform or OpenTofu state of the canonical/maas provider into a draft."""
