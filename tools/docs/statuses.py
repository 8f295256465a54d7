"""The table of MAAS statuses by transition."""

from heat_plugins.maas.api.status import NETWORK_EDITABLE, Progress, Status, Transition
from tools.docs import markdown


def page() -> str:
    def row(status: Status) -> list[str]:
        meanings = (each.progress(status) for each in Transition)
        return [
            f"`{status.filter_name}`",
            str(status.value),
            *("" if meaning is Progress.FOREIGN else meaning.value for meaning in meanings),
            "yes" if status.failed else "",
            "yes" if status in NETWORK_EDITABLE else "",
        ]

    transitions = [each.name.capitalize() for each in Transition]
    return markdown.page(
        "# MAAS statuses",
        "What each status means to a resource that is commissioning, deploying or releasing a\n"
        "machine. An empty cell is a status that is not on the way to that goal: the work has not\n"
        "started, or someone else has stepped in.",
        markdown.table(
            ["Status", "Number", *transitions, "Fails a wait", "Links can change"],
            [row(status) for status in Status if status is not Status.UNKNOWN],
        ),
        "A wait is `OS::MAAS::MachineWait` or `heat-plugins machines wait`. Both take these names\n"
        "in any letter case, with spaces or underscores, and can also wait for a failed status.",
    )
