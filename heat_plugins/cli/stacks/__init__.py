"""The parts of ``heat-plugins stack``."""
