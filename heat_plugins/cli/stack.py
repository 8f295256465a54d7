"""heat-plugins stack present|absent|stop"""

import argparse
import dataclasses
import sys
from typing import Any

from heat_plugins.cli import cloud, output, terminal
from heat_plugins.client import documents, inputs
from heat_plugins.client.consent import Consent, SavedPlan
from heat_plugins.client.operations import Operator, Outcome
from heat_plugins.client.plan import Plan


def _inputs(args: argparse.Namespace) -> dict[str, Any] | None:
    """What ``present`` sends. It also refuses options that do not go together."""
    if args.state == "continue" and args.dry_run:
        args.usage_error("continue has no dry run")
    if (args.out or args.plan) and args.state not in ("present", "absent"):
        args.usage_error(f"{args.state} has no plan")
    if args.out and not args.dry_run:
        args.usage_error("--out needs --dry-run")
    if args.state != "present":
        return None
    if not args.template:
        args.usage_error("present needs a template: give -t FILE")
    from_files = {
        name: inputs.as_text(documents.read(documents.url_of(path)))
        for name, path in args.parameter_file
    }
    return inputs.gather(
        args.template, args.environment, from_files | dict(args.parameter), output.warn
    )


def run(args: argparse.Namespace, connect: cloud.Connect = cloud.heat) -> int:
    body = _inputs(args)
    planned = body and body | {"converge": args.converge}
    if saved := args.plan and SavedPlan.read(args.plan):
        saved.require_same_inputs(args.name, planned)
    options = {"disable_rollback": not args.rollback}
    if args.timeout:
        options["timeout_mins"] = args.timeout

    heat = connect(args)
    progress = terminal.PrintedProgress(heat, args.quiet)
    consent = Consent(
        args.max_wipes,
        args.confirm,
        args.yes,
        saved or None,
        terminal.show_plan,
        terminal.go_ahead,
        sys.stdin.isatty(),
    )
    operator = Operator(heat, progress, args.name, args.poll, args.dry_run, consent, args.converge)
    try:
        if body is not None:
            outcome = operator.present(body, options)
        elif args.state == "continue":
            outcome = operator.pass_canary()
        else:
            outcome = operator.stop() if args.state == "stop" else operator.absent()
    finally:
        progress.clear()

    plan = (outcome.machines or Plan([])) if args.dry_run and args.state != "stop" else None
    if args.out and plan and plan.error:
        outcome.failed, outcome.reason = True, f"no plan could be had: {plan.error}"
    elif args.out and plan and not outcome.failed:
        SavedPlan.of(args.name, planned, plan).write(args.out)
    if args.format == "json":
        document = dataclasses.asdict(outcome) | {"dry_run": args.dry_run}
        del document["machines"]
        if plan:
            document |= {"wipes": plan.wipes, "machines": plan.machines, "plan_error": plan.error}
        output.print_json(document)
    else:
        _print_table(outcome, args.dry_run)
        for line in ["", *plan.text()] if plan else []:
            output.print_line(output.printable(line))
    if outcome.failed:
        print_failure(outcome)
    return int(outcome.failed)


def _print_table(outcome: Outcome, dry_run: bool) -> None:
    rows = [
        ("name", outcome.name),
        ("id", outcome.id),
        ("status", outcome.status or "absent"),
        ("action", outcome.action + (" (dry run)" if dry_run else "")),
        ("changed", "yes" if outcome.changed else "no"),
        *((change, ", ".join(names)) for change, names in (outcome.plan or {}).items()),
        *((f"output {key}", value) for key, value in sorted(outcome.outputs.items())),
    ]
    output.print_table(("FIELD", "VALUE"), rows)


def print_failure(outcome: Outcome) -> None:
    summary = f"{outcome.name} is {outcome.status or 'absent'}: {outcome.reason}"
    output.warn(summary)
    for failure in outcome.failures:
        line = "{resource} {status}: {reason}".format_map(failure)
        print(f"  {output.one_line(line)}", file=sys.stderr)
