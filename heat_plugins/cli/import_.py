"""heat-plugins import maas|salt|terraform"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from heat_plugins.cli import arguments, cloud, maas_login, output
from heat_plugins.cli.importing import stacks, writer
from heat_plugins.cli.importing.draft import Draft
from heat_plugins.cli.importing.live import held, selection
from heat_plugins.cli.importing.live.fleet import FleetReader
from heat_plugins.cli.importing.live.region import RegionReader
from heat_plugins.cli.importing.pillar import reader
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.cli.importing.terraform import disks
from heat_plugins.cli.importing.terraform import reader as state_reader
from heat_plugins.client import documents
from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError
from heat_plugins.maas.objects.directory import Directory


def _kinds(text: str) -> list[Any]:
    try:
        return [selection.kind_called(word) for word in text.split(",")]
    except KeyError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not among the kinds: {', '.join(selection.KINDS)}"
        ) from None


def configure(parser: argparse.ArgumentParser) -> None:
    sources = parser.add_subparsers(dest="source", required=True, metavar="SOURCE")

    summary = "write a live MAAS as a template that adopts it; MAAS is only read"
    maas = sources.add_parser("maas", help=summary, description=summary)
    maas.epilog = "With OpenStack credentials, Heat is asked what its stacks hold or have lost."
    maas.set_defaults(read=_from_maas, parser=maas)
    maas_login.add_options(maas)
    choice = maas.add_argument_group(
        "what to import",
        "Each may be repeated. With --pool, --zone or --tag the default is machines alone. "
        f"The kinds are {', '.join(selection.KINDS)}.",
    )
    for option, text in (("--kind", "only these kinds"), ("--exclude", "not these kinds")):
        choice.add_argument(
            option, action="extend", default=[], type=_kinds, metavar="KIND", help=text
        )
    for noun, how in (("pool", "in any"), ("zone", "in any"), ("tag", "with all")):
        text = f"machines {how} of these {noun}s"
        choice.add_argument(f"--{noun}", action="append", default=[], metavar="NAME", help=text)
    choice.add_argument(
        "--inventory", action="store_true", help="a Machine resource for each deployed machine too"
    )
    maas.add_argument(
        "--group-by-tag",
        nargs="*",
        action="extend",
        metavar="TAG",
        help="a group for each of these tags, or for each machine's first if none is given",
    )
    arguments.add_cloud_option(maas)

    summary = "write the maas:region pillar of salt-formula-maas as a template"
    salt = sources.add_parser("salt", help=summary, description=summary)
    salt.set_defaults(read=_from_salt, parser=salt)
    salt.add_argument("pillar", metavar="FILE", help="YAML or JSON; - is standard input")
    salt.add_argument("--no-deploy", action="store_true", help="write no Deployment resources")
    salt.add_argument(
        "--subnet-vlans",
        action="store_true",
        help="put each subnet on its vlan, which the formula ignored",
    )

    summary = "write a Terraform or OpenTofu state of canonical/maas as a template that adopts it"
    terraform = sources.add_parser("terraform", help=summary, description=summary)
    terraform.set_defaults(read=_from_terraform, parser=terraform)
    terraform.add_argument(
        "state",
        metavar="STATE",
        help="a state file, or what `terraform show -json` prints; - is standard input",
    )
    terraform.add_argument(
        "--alias", metavar="NAME", help="which configuration of the provider, if there are several"
    )
    terraform.add_argument(
        "--size-unit",
        choices=disks.UNITS,
        help="what size_gigabytes counts (asked for if the state does not tell)",
    )

    for source in (salt, terraform):
        text = "for the section [maas:NAME] of heat.conf"
        source.add_argument("--region", metavar="NAME", help=text)
    for source in (maas, salt, terraform):
        files = source.add_argument_group("where to write (default: standard output)")
        files.add_argument(
            "--output-dir", type=Path, metavar="DIR", help="as many templates as Heat's limits need"
        )
        files.add_argument(
            "--split-by", choices=("zone", "pool", "tag"), help="machines in stacks of their own"
        )
        files.add_argument(
            "--with-secrets",
            action="store_true",
            help="also the hidden parameters, in an environment file beside each template",
        )
        files.add_argument("--overwrite", action="store_true", help="replace files that differ")


def run(args: argparse.Namespace) -> int:
    for option in ("split_by", "with_secrets", "overwrite"):
        if getattr(args, option) and args.output_dir is None:
            args.parser.error(f"--{option.replace('_', '-')} needs --output-dir")
    try:
        draft = args.read(args)
    except PluginError as error:
        error.args = (output.one_line(str(error)),)
        raise
    resources = list(draft.resources.values())
    if not resources:
        draft.note("the import", "there is nothing to write")
    if args.output_dir is None:
        resources = stacks.named_as_before(resources)
        text = writer.template(f"Imported from {draft.source}", resources, None)
        if excess := stacks.excess(resources, text):
            draft.note("the template", f"{excess}; use --output-dir and --split-by")
        content = text.encode()
    else:
        paths = stacks.save(
            stacks.split(draft, args.split_by),
            draft.source,
            args.output_dir,
            secrets=args.with_secrets,
            overwrite=args.overwrite,
        )
        content = b"".join(bytes(path) + b"\n" for path in paths)
    # Heat reads UTF-8, whatever the locale here is.
    sys.stdout.buffer.write(content)
    sys.stdout.flush()
    for remark in dict.fromkeys(draft.remarks):
        print(output.one_line(remark), file=sys.stderr)
    return 0


def _from_maas(args: argparse.Namespace) -> Draft:
    directory = Directory(maas_login.connect(args))
    chosen = selection.Selection(
        args.kind, args.exclude, args.pool, args.zone, args.tag, args.inventory, args.group_by_tag
    )
    draft = Draft("a live MAAS", args.region)
    user = retry.read(lambda: directory.maas.get("users", op="whoami"))
    if not isinstance(user, dict) or "username" not in user:
        raise PluginError("what answers at that address is not MAAS")
    if not user.get("is_superuser"):
        draft.note(f"MAAS user {user['username']}", "only an admin sees other users' machines")
    retry.read(lambda: chosen.require_known(directory))
    region = RegionReader(directory, chosen, draft, _holders(args, draft))
    region.read()
    FleetReader(directory, chosen, draft, region).read(args.split_by)
    return draft


def _holders(args: argparse.Namespace, draft: Draft) -> held.Holders:
    """Credentials that merely happen to be in the environment must not stop an import."""
    if not (args.os_cloud or any(map(os.environ.get, ("OS_CLOUD", "OS_AUTH_URL", "OS_ENDPOINT")))):
        return held.Holders()
    try:
        return held.Holders(cloud.heat(args), args.region)
    except PluginError as error:
        if args.os_cloud:
            raise
        draft.note("Heat", f"objects without a mark are listed even if a stack holds them: {error}")
        return held.Holders()


def _input(path: str) -> tuple[str, bytes]:
    """What to call it, and its content."""
    if path != "-":
        return path, documents.read(Path(path).absolute().as_uri())
    name, content = "standard input", sys.stdin.buffer.read(documents.LARGEST_FILE + 1)
    if len(content) > documents.LARGEST_FILE:
        raise PluginError(f"{name} is larger than {documents.LARGEST_FILE // 2**20} MiB")
    return name, content


def _from_terraform(args: argparse.Namespace) -> Draft:
    name, content = _input(args.state)
    draft = Draft("a Terraform state", args.region)
    state_reader.read(
        draft, content, name, alias=args.alias, split_by=args.split_by, size_unit=args.size_unit
    )
    return draft


def _from_salt(args: argparse.Namespace) -> Draft:
    name, content = _input(args.pillar)
    job = Conversion(
        Draft("a Salt pillar", args.region),
        Path(args.pillar).parent,
        deploy=not args.no_deploy,
        subnet_vlans=args.subnet_vlans,
    )
    reader.read(job, content, name)
    return job.draft
