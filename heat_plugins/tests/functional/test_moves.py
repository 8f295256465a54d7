"""A group is renamed and split while its guests serve."""

import yaml

from heat_plugins.sandbox.demo import traffic
from heat_plugins.sandbox.demo.traffic import Clients
from heat_plugins.tests.functional.guests import ADDRESS, GuestTest

#: The servers name their version in each reply, in place of their series.
SET_VERSION = """#!/bin/sh -e
sed -i "s/Served-By '\\([^ ]*\\) [^']*'/Served-By '\\1 $version'/" /etc/nginx/sites-enabled/default
nginx -s reload
"""


def template(version, **groups):
    """Each group is the demo's fleet, with a config and these properties."""
    whole = yaml.safe_load(traffic.TEMPLATE.read_text())
    fleet = whole["resources"]["web"]
    del fleet["properties"]["count"], whole["outputs"]
    fleet["properties"] |= {
        "software_config_transport": "POLL_TEMP_URL",
        "software_configs": [
            {"config": {"get_resource": "app"}, "input_values": {"version": version}}
        ],
    }
    app = {"group": "script", "config": SET_VERSION, "inputs": [{"name": "version"}]}
    whole["resources"] = {"app": {"type": "OS::Heat::SoftwareConfig", "properties": app}} | {
        name: fleet | {"properties": fleet["properties"] | more} for name, more in groups.items()
    }
    return whole


class Moves(GuestTest):
    machines = 3

    def test_a_rename_and_a_split_cut_nothing_and_a_config_then_reaches_every_member(self):
        balancers = self.admin.balancers
        pool = balancers.create_pool("fleet", address=ADDRESS)
        given = {"parameters": {"pool": pool.id, "drain": 0}}
        stack = self.create_stack(template("one", web={"count": 3}), **given)
        self.remove_afterwards(balancers, pool)
        nodes = {member["id"] for member in balancers.members(pool.id)}
        renamed = {"count": 3, "moved_from": ["web"]}
        split = {
            "front": renamed | {"count": 2},
            "back": {"machines": ["node-002"], "moved_from": ["front"]},
        }

        with traffic.flowing(self.sandbox.network, ADDRESS, [Clients("new", 2)]) as exchanges:

            def await_version(version):
                wanted = {f"node-00{number} {version}" for number in (1, 2, 3)}
                self.wait_for(
                    lambda: wanted <= {it.server for it in exchanges}, f"{wanted} to serve"
                )

            await_version("one")
            stack.update(template("one", front=renamed), **given)
            stack.update(template("one", **split), **given)
            stack.update(template("two", **split), **given)
            await_version("two")

        self.assertEqual([], [each for each in exchanges if each.error])
        self.assertEqual(nodes, {member["id"] for member in balancers.members(pool.id)})
        self.assertEqual(
            sorted([it["annotations"]["heat-mark"]] for it in self.simulator.machines()),
            sorted(member["tags"] for member in balancers.members(pool.id)),
        )
        self.assertEqual(
            [(1, "front"), (1, "back"), (1, "front")],
            [
                (it["installs"], it["annotations"]["heat-resource"])
                for it in self.simulator.machines()
            ],
        )
