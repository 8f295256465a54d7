"""Reading the ``maas:region:`` pillar of salt-formula-maas into a draft."""
