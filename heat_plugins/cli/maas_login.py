"""Which MAAS a command talks to: the one in its options and environment, or in heat.conf."""

import argparse
import dataclasses
import os
from typing import Any

from oslo_config import cfg

from heat_plugins.core.errors import NotConfigured
from heat_plugins.maas import config
from heat_plugins.maas.api.client import Maas, Settings


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "MAAS", "Give an address and put the key in MAAS_API_KEY, or else heat.conf is read."
    )
    source = group.add_mutually_exclusive_group()
    source.add_argument("--maas-url", metavar="URL", help="default: MAAS_URL")
    source.add_argument(
        "--config-file",
        action="append",
        metavar="FILE",
        help="may be repeated (default: /etc/heat/heat.conf and heat.conf.d)",
    )
    group.add_argument("--region", metavar="NAME", help="the section [maas:NAME] of heat.conf")
    trust = group.add_mutually_exclusive_group()
    trust.add_argument("--ca-file", metavar="FILE", help="CA certificates to verify MAAS with")
    trust.add_argument("--insecure", action="store_true", help="do not verify MAAS's certificate")


def connect(args: argparse.Namespace) -> Maas:
    """Nothing is sent until it is used. A key goes only to the address that it was given with."""
    url = given_url(args)
    settings = _given(url) if url else _from_heat_conf(args)
    if args.ca_file and not os.access(args.ca_file, os.R_OK):
        raise NotConfigured(f"cannot read --ca-file {args.ca_file}")
    if args.ca_file or args.insecure:
        settings = dataclasses.replace(settings, ca_file=args.ca_file, insecure=args.insecure)
    return Maas(settings)


def given_url(args: argparse.Namespace) -> str | None:
    """None if heat.conf names the MAAS."""
    # An option beats the environment, so a stale MAAS_URL never stands in for a named region.
    names_a_section = args.config_file or args.region
    return args.maas_url or (None if names_a_section else os.environ.get("MAAS_URL")) or None


def heat_conf(args: argparse.Namespace) -> Any:
    """heat.conf, found as Heat finds it, in a ConfigOpts that nothing else shares."""
    conf = cfg.ConfigOpts()
    words = [f"--config-file={path}" for path in args.config_file or ()]
    words += [f"--config-dir={path}" for path in getattr(args, "config_dir", None) or ()]
    try:
        conf(words, project="heat", prog="heat-engine")
    except (cfg.ConfigFileParseError, UnicodeError) as error:
        # The parser's message would quote a line, which may be the key.
        name = getattr(error, "config_file", "heat.conf")
        raise NotConfigured(f"{name} is not a valid INI file") from None
    except (cfg.Error, OSError) as error:
        raise NotConfigured(str(error)) from None
    return conf


def _given(url: str) -> Settings:
    key = os.environ.get("MAAS_API_KEY", "")
    if not key.strip():
        raise NotConfigured("set MAAS_API_KEY to the API key, consumer:token:secret")
    return Settings(url=url.strip(), api_key=key, source="--maas-url/MAAS_URL and MAAS_API_KEY")


def _from_heat_conf(args: argparse.Namespace) -> Settings:
    conf = heat_conf(args)
    try:
        if not (args.config_file or args.region or None in config.regions(conf)):
            raise NotConfigured(
                "no MAAS is named: give --maas-url or set MAAS_URL, with the key in MAAS_API_KEY, "
                "or give --config-file for a heat.conf that has a [maas] section"
            )
        return config.settings(args.region, conf)
    except cfg.Error as error:
        raise NotConfigured(f"[{config.section_name(args.region)}]: {error}") from None
