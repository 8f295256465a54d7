"""``python -m heat_plugins`` is the heat-plugins command."""

import sys

from heat_plugins.cli.main import main

sys.exit(main())
