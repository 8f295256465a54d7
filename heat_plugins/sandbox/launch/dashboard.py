"""Horizon: ``ETC_DIRECTORY STATIC_ROOT PORT``, or ``build`` for the port to fill STATIC_ROOT."""

import os
import sys

from heat_plugins.sandbox.launch import runtime, serving


def main() -> None:
    etc, static_root, port = runtime.begin()
    _configure(etc, static_root)
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core import management, wsgi

    application = wsgi.get_wsgi_application()
    if port == "build":
        runtime.loaded()
        management.call_command("collectstatic", interactive=False, verbosity=0)
        management.call_command("compress", force=True)
    else:
        serving.serve({int(port): StaticFilesHandler(application)}, threads=16)


def _configure(etc: str, static_root: str) -> None:
    """Horizon looks for its settings inside its own package, which all sandboxes share."""
    from openstack_dashboard.local import enabled

    sys.path.insert(0, etc)
    enabled.__path__[:] = [os.path.join(etc, "enabled")]
    os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
    from openstack_dashboard import settings

    settings.STATIC_ROOT = static_root


if __name__ == "__main__":
    main()
