"""Whether Heat can find and load the plugins."""

import importlib.metadata
import pkgutil
import sys
from pathlib import Path

from heat_plugins.catalog import PLUGIN_DIR
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import RESTART, Site

TESTED_HEATS = (22, 24, 27)
OLDEST_HEAT, NEWEST_HEAT = min(TESTED_HEATS), max(TESTED_HEATS)
CLIENTS = ("maas", "rackspace")
_INSTALL = "install heat-plugins with the pip of the Python that runs heat-engine"


def heat_version(site: Site, check: Check) -> Findings:
    try:
        version = importlib.metadata.version("openstack-heat")
    except importlib.metadata.PackageNotFoundError:
        yield check.fail(
            f"{sys.executable} has no openstack-heat",
            f"{_INSTALL}; the package named heat is an unrelated project",
        )
        return
    major = int(version.partition(".")[0])
    if major < OLDEST_HEAT:
        yield check.fail(f"Heat {version} is too old", f"upgrade to Heat {OLDEST_HEAT} or later")
    elif major > NEWEST_HEAT:
        yield check.warn(
            f"Heat {version} is newer than {NEWEST_HEAT}, the newest that was tested",
            "upgrade heat-plugins, or run its tests against this Heat",
        )
    else:
        tested = ", ".join(map(str, TESTED_HEATS))
        yield check.ok(f"Heat {version} in {sys.prefix}; the tested versions are {tested}")


def plugin_path(site: Site, check: Check) -> Findings:
    ours, conf = PLUGIN_DIR, site.heat_options
    listed = [Path(name).resolve() for name in conf.plugin_dirs if name]
    # Heat imports every module below each directory, and an older copy would load twice.
    wrong = [
        path
        for path in listed
        if path != ours and (path in ours.parents or path.parts[-2:] == ours.parts[-2:])
    ]
    others = [path for path in listed if path != ours and path not in wrong]
    right = f"set plugin_dirs = {','.join(map(str, [*others, ours]))} in [DEFAULT], and {RESTART}"
    if wrong:
        yield check.fail(f"plugin_dirs names {wrong[0]}, not this installation's directory", right)
    elif ours not in listed:
        yield check.fail(f"plugin_dirs does not include {ours}", right)
    else:
        yield check.ok(f"plugin_dirs includes {ours}")
    for path in others:
        if same := _modules(path) & _modules(ours):
            yield check.fail(
                f"{path} also has a module named {min(same)}, and Heat loads only one of the two",
                f"rename that module, and {RESTART}",
            )
    for path in _stock_directories():
        if _modules(path) and path.resolve() not in listed:
            yield check.warn(
                f"Heat no longer loads the plugins in {path}",
                "add it to plugin_dirs, whose default stops counting once it is set",
            )


def _modules(directory: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(directory)])}


def _stock_directories() -> list[Path]:
    from heat.common import config

    options = (option for group, each in config.list_opts() if group is None for option in each)
    return [
        Path(name) for option in options if option.name == "plugin_dirs" for name in option.default
    ]


def client_plugins(site: Site, check: Check) -> Findings:
    sound = True
    for name in CLIENTS:
        points = importlib.metadata.entry_points(group="heat.clients", name=name)
        rivals = [point.module for point in points if not point.module.startswith("heat_plugins.")]
        if not points:
            yield check.fail(
                f"heat.clients has no entry point {name}",
                f"{_INSTALL}, and {RESTART}; a copy of the files in plugin_dirs is not enough",
            )
        elif rivals:
            yield check.fail(
                f"{rivals[0]} also claims the name {name} in heat.clients",
                f"uninstall the package that it belongs to, and {RESTART}",
            )
        else:
            points[name].load()
        sound = sound and bool(points) and not rivals
    if sound:
        yield check.ok(f"heat.clients has {' and '.join(CLIENTS)}")
