"""The [maas] and [maas:NAME] sections of heat.conf."""

from typing import Any

from oslo_config import cfg

from heat_plugins.core import secrets, shared
from heat_plugins.core.errors import NotConfigured
from heat_plugins.maas.api.client import Maas, Settings

OPTIONS = [
    cfg.StrOpt("url", help="The region's address, such as https://maas.example.com:5443/MAAS."),
    cfg.StrOpt("api_key", secret=True, help="The API key, consumer:token:secret."),
    cfg.StrOpt("api_key_file", help="A file that holds the API key, instead of api_key."),
    cfg.StrOpt(
        "deploy_key_file",
        help="A file that holds an ordinary MAAS user's key, which then allocates, deploys and "
        "releases. The API key must be an administrator's.",
    ),
    cfg.StrOpt("ca_file", help="CA certificates to verify MAAS with, for a private CA."),
    cfg.BoolOpt("insecure", default=False, help="Do not verify MAAS's certificate."),
    cfg.FloatOpt(
        "request_timeout",
        default=Settings.request_timeout,
        min=1,
        help="Seconds to wait for a reply. Deploy and release wait for the machine's BMC.",
    ),
    cfg.FloatOpt(
        "poll_interval",
        default=Settings.poll_interval,
        min=0.1,
        help="Seconds between the shared questions about all machines that are waited for.",
    ),
    cfg.IntOpt(
        "max_concurrent_requests",
        default=Settings.max_concurrent_requests,
        min=1,
        help="Requests that one engine process has open to this MAAS at a time.",
    ),
    cfg.MultiStrOpt(
        "project_pools",
        default=[],
        help="Resource pools that projects without the admin role may deploy from, as "
        "<project id>:<pool>. Separate pairs with commas, or repeat the option.",
    ),
    cfg.MultiStrOpt(
        "project_quotas",
        default=[],
        help="The most machines that a project's deployments may hold, as <project id>:<number>. "
        "Separate pairs with commas, or repeat the option. Other projects have no limit.",
    ),
    cfg.StrOpt(
        "erase_shared_pools",
        default="quick",
        choices=["quick", "secure", "none"],
        help="How a machine of a pool in project_pools is erased when it leaves a stack, if its "
        "template asks for no more: quick, secure or none.",
    ),
    cfg.ListOpt(
        "previous_logins",
        default=[],
        help="Ids of earlier urls and keys that reached this same MAAS. After either changes, a "
        "resource that finds nothing of its own is refused, with the id to add here.",
    ),
]


def list_opts() -> list[tuple[str, list[Any]]]:
    return [("maas", OPTIONS)]


def section_name(region: str | None) -> str:
    return f"maas:{region}" if region else "maas"


def regions(conf: Any = cfg.CONF) -> list[str | None]:
    """The configured regions; None is the default one."""
    names = [name for name in conf.list_all_sections() if name.startswith("maas:")]
    found = [None, *sorted({name.removeprefix("maas:") for name in names})]
    return [region for region in found if _section(conf, region).url]


def _section(conf: Any, region: str | None) -> Any:
    name = section_name(region)
    # Registering whatever a template names would let users grow the configuration.
    if region and name not in conf and name not in conf.list_all_sections():
        return None
    conf.register_opts(OPTIONS, group=name)
    return conf[name]


def _configured(conf: Any, region: str | None) -> Any:
    section = _section(conf, region)
    if section is None or not section.url:
        raise NotConfigured(
            f"MAAS is not configured: heat.conf needs a section [{section_name(region)}] "
            "with url, and api_key or api_key_file"
        )
    return section


def settings(region: str | None = None, conf: Any = cfg.CONF) -> Settings:
    section = _configured(conf, region)
    source = f"[{section_name(region)}]"
    ca_file = secrets.ca_file(section, source)
    return Settings(
        url=section.url,
        api_key=secrets.api_key(section, source),
        ca_file=ca_file,
        insecure=section.insecure,
        request_timeout=section.request_timeout,
        poll_interval=section.poll_interval,
        max_concurrent_requests=section.max_concurrent_requests,
        source=source,
        deploy_key=secrets.key_in_file(section, "deploy_key_file", source),
    )


def connect(region: str | None = None) -> Maas:
    """The engine process's one client for the region. A rotated key file takes effect at once."""
    current = settings(region)
    return shared.get(current, lambda: Maas(current))


def previous_logins(region: str | None) -> list[str]:
    return _configured(cfg.CONF, region).previous_logins


def _by_project(region: str | None, option: str, what: str, conf: Any) -> dict[str, frozenset[str]]:
    values: dict[str, frozenset[str]] = {}
    for pair in ",".join(_configured(conf, region)[option]).replace("\n", ",").split(","):
        project, _, value = (part.strip() for part in pair.partition(":"))
        if not project:
            continue
        if not (value.isdecimal() if what == "number" else value):
            raise NotConfigured(
                f"{option} in [{section_name(region)}] must be <project id>:<{what}> pairs"
            )
        values[project] = values.get(project, frozenset()) | {value}
    return values


def pools_by_project(region: str | None, conf: Any = cfg.CONF) -> dict[str, frozenset[str]]:
    return _by_project(region, "project_pools", "pool", conf)


def project_pools(region: str | None, project_id: str, conf: Any = cfg.CONF) -> frozenset[str]:
    return pools_by_project(region, conf).get(project_id, frozenset())


def shared_erase(
    region: str | None, pool: str | None, was_lent: bool = False, conf: Any = cfg.CONF
) -> str | None:
    """``quick`` or ``secure``, if the next holder of a machine in this pool may be a stranger.

    ``was_lent`` says that its holder had it through ``project_pools``, whatever that says now.
    """
    how = _configured(conf, region).erase_shared_pools
    try:
        is_shared = any(pool in pools for pools in pools_by_project(region, conf).values())
    except NotConfigured:
        is_shared = True  # A mistake in the option must neither block a delete nor leak a disk.
    return how if (is_shared or was_lent) and how != "none" else None


def erases_some_pool(region: str | None, conf: Any = cfg.CONF) -> bool:
    """Whether ``shared_erase`` could apply to a machine whose pool is not known."""
    is_any_shared = bool(_configured(conf, region).project_pools)
    return shared_erase(region, None, is_any_shared, conf) is not None


def project_quota(region: str | None, project_id: str, conf: Any = cfg.CONF) -> int | None:
    numbers = _by_project(region, "project_quotas", "number", conf).get(project_id, ())
    return min(map(int, numbers), default=None)
