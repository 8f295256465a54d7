"""The [heat_plugins] section of heat.conf."""

from typing import Any

from oslo_config import cfg

SECTION = "heat_plugins"
OPTIONS = [
    cfg.IntOpt(
        "threads_per_project",
        default=1000,
        min=1,
        help="Resources of one project that an engine process works on at a time, at each level "
        "of nesting, in stacks that hold these types. The project's others wait their turn.",
    ),
]


def list_opts() -> list[tuple[str, list[Any]]]:
    return [(SECTION, OPTIONS)]


def threads_per_project(conf: Any = cfg.CONF) -> int:
    conf.register_opts(OPTIONS, group=SECTION)
    return conf[SECTION].threads_per_project
