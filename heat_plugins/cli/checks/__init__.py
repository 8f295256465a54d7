"""The checks of ``heat-plugins doctor``. Each yields findings about a Site, and changes nothing."""
