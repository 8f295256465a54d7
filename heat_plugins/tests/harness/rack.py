"""What the tests of OS::MAAS::MachineGroup have in common."""

from heat_plugins.tests.harness.hardware import PASSWORD, HardwareTestCase
from heat_plugins.tests.harness.stack import hot

HEADER = "hostname,pxe_mac,power_address"
LOGIN = {"power_user": "root", "power_pass": PASSWORD}
ATTRIBUTES = ("size", "system_ids", "hostnames", "machines", "failed")


def mac(number):
    return f"52:54:00:aa:{number // 256:02x}:{number % 256:02x}"


def row(number, hostname=None):
    return f"{hostname or f'n{number}'},{mac(number)},bmc{number}.example.com"


def sheet(*rows, header=HEADER):
    """Each row is its text, or the number of the usual one."""
    return "\n".join([header, *(each if isinstance(each, str) else row(each) for each in rows), ""])


def group(inventory, **properties):
    given = {"inventory": inventory, "power_parameters": LOGIN} | properties
    return {"type": "OS::MAAS::MachineGroup", "properties": given}


def rack(*rows, header=HEADER, beside=None, **properties):
    """A template whose group is named ``rack``, with each attribute as an output."""
    resource = group(properties.pop("inventory", sheet(*rows, header=header)), **properties)
    outputs = {name: {"get_attr": ["rack", name]} for name in ATTRIBUTES}
    return hot({"rack": resource, **(beside or {})}, outputs)


class RackTestCase(HardwareTestCase):
    maas_options = {"commission_seconds": 4, "release_seconds": 4, "deploy_seconds": 4}

    def up(self, *rows, **properties):
        stack = self.assertComplete(self.heat.create(rack(*rows, **properties)), "CREATE")
        self.simulator.clear_journal()
        return stack

    def counts(self, what="commissionings"):
        return {each["hostname"]: each[what] for each in self.simulator.machines()}

    def assertUntouched(self, stack, template, *phrases, **options):
        """The update is refused, with no write to MAAS and nothing stored."""
        before = stack["rack"].data
        self.simulator.clear_journal()
        self.assertFailed(stack.update(template, **options, insist=True), *phrases)
        self.assertEqual([], self.writes())
        self.assertEqual(before, stack["rack"].data)
