"""The parts of ``heat-plugins machines``."""
