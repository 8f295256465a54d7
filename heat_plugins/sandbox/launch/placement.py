"""Placement: ``ETC_DIRECTORY PORT REQUEST_LOG``."""

import os

from heat_plugins.sandbox.launch import runtime


def main() -> None:
    etc, port, requests = runtime.begin()
    from heat_plugins.sandbox.launch import compute_runtime

    compute_runtime.prepare()
    import sqlalchemy
    from placement import wsgi
    from placement.db.sqlalchemy import models

    models.BASE.metadata.create_all(sqlalchemy.create_engine("sqlite:///placement.db"))
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = etc
    compute_runtime.serve_in_turn(wsgi.init_application(), port, requests)


if __name__ == "__main__":
    main()
