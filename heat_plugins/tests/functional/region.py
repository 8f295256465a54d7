"""The MAAS under test, as its public API shows it: the simulator, or somebody's real one."""

import collections
import functools
import ipaddress
import re
import uuid

import fixtures

from heat_plugins.sandbox.services.maas import MEMBER_POOL
from heat_plugins.tests.functional.stack import wait_for

_PAGE = 1000
_REQUESTS = {"User acquiring node": "allocations", "User starting deployment": "installs"}
_RELEASING = ("Releasing", "Disk erasing")
# Reserved for documentation and for benchmarks.
_SPARE_NETWORKS = ("203.0.113.0/24", "198.51.100.0/24", "192.0.2.0/24", "198.18.0.0/15")
#: Each collection that a test may change, and the fields that must be put back.
_SETTINGS = {
    "fabrics": "name vlans",
    "spaces": "name",
    "subnets": "cidr name vlan gateway_ip dns_servers",
    "ipranges": "type start_ip end_ip",
    "domains": "name ttl",
    "dnsresources": "fqdn",
    "tags": "name kernel_opts",
    "zones": "name description",
    "resourcepools": "name description",
    "boot-resources": "name architecture",
}
#: The simulator's user whose key the sandbox has in ``deploy_key_file``.
DEPLOY_USER = "user"


class Region(fixtures.Fixture):
    """Finds what a test can use, counts what is done to it, and undoes the test's arrangements."""

    def __init__(self, maas, skip):
        super().__init__()
        self._maas, self._skip = maas, skip

    def _setUp(self):
        found = self.get("machines/")
        self._in_use = {each["system_id"] for each in found if each["status_name"] != "Ready"}
        #: The records of the machines that were Ready when the test began.
        self.ready = [each for each in found if each["system_id"] not in self._in_use]
        #: What keeps a deployment to the machines that ``reserve`` chose.
        self.constraints = {}
        latest = self.get("events/", op="query", level="DEBUG", limit=1)["events"]
        self._last_event = latest[0]["id"] if latest else 0

    def call(self, method, path, **parameters):
        reply = self._maas.request(method, path, **parameters)
        if not reply.ok:
            raise AssertionError(f"{method} {path} answered {reply.status_code}: {reply.text}")
        return reply

    def get(self, path, **parameters):
        return self.call("GET", path, **parameters).json()

    def config(self, name):
        return self.get("maas/", op="get_config", name=name)

    @functools.cached_property
    def series(self):
        """The image that MAAS installs when none is named, as OS/RELEASE."""
        return f"{self.config('default_osystem')}/{self.config('default_distro_series')}"

    def spare_network(self):
        """A /24 that overlaps no subnet of this MAAS."""
        taken = [ipaddress.ip_network(each["cidr"]) for each in self.get("subnets/")]
        for block in map(ipaddress.ip_network, _SPARE_NETWORKS):
            for network in block.subnets(new_prefix=24):
                if not any(map(network.overlaps, taken)):
                    return network
        return self._skip(f"needs a /24 that this MAAS does not use in {_SPARE_NETWORKS}")

    def reserve(self, least, most=None):
        """The records of up to ``most`` machines, in the order in which MAAS would offer them."""
        images = {
            (each["name"], each["architecture"].partition("/")[0])
            for each in self.get("boot-resources/")
        }
        usable = [
            each
            for each in self.ready
            if each["power_type"] != "manual"
            and (self.series, each["architecture"].partition("/")[0]) in images
            and boot_subnet(each)
        ]
        if len(usable) < least:
            self._skip(
                f"needs {least} Ready machines with power control, an IPv4 subnet and the image "
                f"{self.series}; this MAAS has {len(usable)}"
            )
        usable.sort(key=lambda each: each["cpu_count"] + each["memory"] / 1024)
        chosen = usable[: most or least]
        if not self._maas.simulated:
            tag = f"heat-plugins-test-{uuid.uuid4().hex[:8]}"
            self.call("POST", "tags/", name=tag)
            self.addCleanup(self.call, "DELETE", f"tags/{tag}/")
            ids = [each["system_id"] for each in chosen]
            self.call("POST", f"tags/{tag}/?op=update_nodes", add=ids)
            self.constraints = {"tags": [tag]}
        return chosen

    def move(self, machines, kind, name):
        """Put machines in a "zone" or a "pool", which is made if need be, until the test ends."""
        listing, one = {"zone": ("zones", "zones"), "pool": ("resourcepools", "resourcepool")}[kind]
        if all(each["name"] != name for each in self.get(f"{listing}/")):
            made = self.call("POST", f"{listing}/", name=name).json()
            self.addCleanup(self.call, "DELETE", f"{one}/{made['id'] if kind == 'pool' else name}/")
        for machine in machines:
            path = f"machines/{machine['system_id']}/"
            self.addCleanup(self.call, "PUT", path, **{kind: self.get(path)[kind]["name"]})
            self.call("PUT", path, **{kind: name})

    def lend_to_member(self, machines):
        """Make these the only free machines in the pool of the member's project."""
        [default] = (each["name"] for each in self.get("resourcepools/") if each["id"] == 0)
        there = [each for each in self.ready if each["pool"]["name"] == MEMBER_POOL]
        self.move(there, "pool", default)
        self.move(machines, "pool", MEMBER_POOL)

    def deploy(self, machines):
        """Deploy without Heat, as a person would."""
        ids = [each["system_id"] for each in machines]
        self.release_afterwards(machines)
        for system_id in ids:
            self.call("POST", f"machines/{system_id}/?op=deploy")
        self.wait_until(ids, "Deployed")

    def release_afterwards(self, machines):
        """For machines that no stack's deletion is sure to release."""
        self.addCleanup(self._release, [each["system_id"] for each in machines])

    def wait_until(self, ids, status):
        def statuses():
            return {each["hostname"]: each["status_name"] for each in self.get("machines/", id=ids)}

        def arrived():
            now = statuses()
            if any("failed" in each.lower() for each in now.values()):
                raise AssertionError(f"machines did not become {status}: {now}")
            return set(now.values()) == {status}

        wait_for(arrived, lambda: f"{statuses()} to be {status}")

    def machines(self, status=None):
        """All but those that others had, with counts of what has happened since the test began."""
        records = self.get("machines/")
        counts = collections.Counter((each["node"], _counted_as(each)) for each in self._events())
        return [
            {
                "system_id": each["system_id"],
                "hostname": each["hostname"],
                "status": each["status_name"],
                "pool": each["pool"]["name"],
                "addresses": each["ip_addresses"],
                **{
                    name: counts[each["system_id"], name]
                    for name in ("allocations", "installs", "releases")
                },
            }
            for each in records
            if each["system_id"] not in self._in_use and status in (None, each["status_name"])
        ]

    def holders(self, addresses):
        """The sorted names of the machines that have these addresses. A machine may have more."""
        names = {ip: each["hostname"] for each in self.machines() for ip in each["addresses"]}
        return sorted(names.get(address, f"nobody has {address}") for address in addresses)

    def total(self, count):
        """The "allocations", "installs" or "releases" of all machines together."""
        return sum(machine[count] for machine in self.machines())

    def snapshot(self):
        """What a test must leave as it found it. The simulator's own also has what is hidden."""
        if self._maas.simulated:
            return self._maas.control().snapshot()
        state = {
            kind: {
                each["id"] if "id" in each else each["name"]: [each[key] for key in keys.split()]
                for each in self.get(f"{kind}/")
            }
            for kind, keys in _SETTINGS.items()
        }
        machines = {each["system_id"]: self._settings_of(each) for each in self.get("machines/")}
        return state | {"machines": machines, "upstream_dns": self.config("upstream_dns") or ""}

    def _settings_of(self, machine):
        names = ["fqdn", "status_name", "owner", "locked", "description", "workload_annotations"]
        if machine["system_id"] in self._in_use:
            names += ["power_state", "current_installation_result_id"]
        links = {
            nic["name"]: sorted(
                (link["mode"], link.get("subnet", {}).get("cidr", "")) for link in nic["links"]
            )
            for nic in machine["interface_set"]
        }
        places = {kind: machine[kind]["name"] for kind in ("zone", "pool")}
        tags = sorted(machine["tag_names"])
        return {name: machine[name] for name in names} | places | {"links": links, "tags": tags}

    def _events(self):
        # From the start each time: MAAS draws an id before it commits, so a cursor can skip one.
        after = self._last_event
        while True:
            page = self.get("events/", op="query", level="DEBUG", after=after, limit=_PAGE)
            yield from page["events"]
            if len(page["events"]) < _PAGE:
                return
            after = max(event["id"] for event in page["events"])

    def _release(self, ids):
        users = {self.get("users/", op="whoami")["username"]}
        if self._maas.deploy_key:
            users.add(DEPLOY_USER)
        ours = [each for each in self.get("machines/", id=ids) if each["owner"] in users]
        for machine in ours:
            if machine["status_name"] not in _RELEASING:
                self.call("POST", f"machines/{machine['system_id']}/?op=release")
        if ours:
            self.wait_until([each["system_id"] for each in ours], "Ready")


def boot_subnet(machine):
    """The record of the first IPv4 subnet that a machine's boot interface is linked to."""
    links = (machine["boot_interface"] or {}).get("links", ())
    subnets = [link["subnet"] for link in links if "subnet" in link and link["mode"] != "link_up"]
    return next((subnet for subnet in subnets if ":" not in subnet["cidr"]), None)


def _counted_as(event):
    if change := re.match(r"From '(.*?)' to '(.*?)'", event["description"]):
        return "releases" if change[2] in _RELEASING and change[1] not in _RELEASING else None
    return _REQUESTS.get(event["type"])
