"""What both LBNode types must do, for a test case whose ``reset`` sets ``self.balancer``.

That object reads and changes the service without the plugin's client: ``records`` gives its nodes
and ``summary`` one of them in the template's words; ``add``, ``disable``, ``remove``, ``hold``
and ``delete`` are someone else's doing.
"""

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.identity import ADMIN
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

A, B, C, STRANGER = "192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.200"


def is_write(request):
    return request.method != "GET" and "/tokens" not in request.url


class NodeTests:
    user = ADMIN

    def node(self, address=A, **properties):
        properties = {**self.balancer.target, "address": address, "port": 80, **properties}
        return {"type": self.balancer.type, "properties": properties}

    def one(self, address=A, **properties):
        return hot({"node": self.node(address, **properties)})

    def many(self, addresses, **properties):
        """Behind a gate, since Heat starts independent resources a second apart."""
        nodes = {
            f"node{index}": self.node(address, **properties) | {"depends_on": "gate"}
            for index, address in enumerate(addresses)
        }
        return hot({"gate": {"type": "OS::Heat::None"}, **nodes})

    def create(self, template, **options):
        return self.heat.create(template, **{"user": self.user} | options)

    def created(self, template):
        return self.assertComplete(self.create(template))

    def nodes(self):
        return sorted(map(self.balancer.summary, self.balancer.records()))

    def conditions(self):
        return {node[0]: node[2] for node in self.nodes()}

    def writes(self):
        return [sent for sent in self.heat.network.sent if is_write(sent)]

    def history(self):
        """A list that gets the time and the conditions after each accepted write."""
        seen = []

        def record(request, send):
            response = send()
            if is_write(request) and response.ok:
                staying = [
                    self.balancer.summary(each)
                    for each in self.balancer.records()
                    if each.get("provisioning_status") != "PENDING_DELETE"
                ]
                seen.append((self.heat.now(), {node[0]: node[2] for node in staying}))
            return response

        self.heat.network.intercept(record)
        return seen


class NodeContract(NodeTests):
    sample = 12

    def test_a_node_is_added_changed_in_place_and_removed(self):
        self.balancer.add(STRANGER, weight=7)
        stranger = (STRANGER, 80, "ENABLED", "PRIMARY", 7)
        stack = self.created(self.one())
        self.assertTrue(self.balancer.active)
        self.assertEqual([(A, 80, "ENABLED", "PRIMARY", 1), stranger], self.nodes())
        node_id = stack["node"].id
        for condition, kind, weight in [
            ("DISABLED", "SECONDARY", 9),
            ("DRAINING", "PRIMARY", 1),
            ("ENABLED", "PRIMARY", 100),
        ]:
            stack.update(self.one(condition=condition, type=kind, weight=weight))
            self.assertComplete(stack)
            self.assertTrue(self.balancer.active)
            self.assertEqual([(A, 80, condition, kind, weight), stranger], self.nodes())
            self.assertEqual(condition, stack.attribute("node", "condition"))
        self.assertEqual(node_id, str(stack.attribute("node", "show")["id"]))
        self.assertComplete(stack.delete())
        self.assertTrue(self.balancer.active)
        self.assertEqual([stranger], self.nodes())
        self.assertEqual(5, len(self.writes()))

    def test_the_drain_is_timed_from_when_it_took_effect_and_across_a_restart(self):
        stack = self.created(self.one(draining_timeout=100))
        history = self.history()
        stack.delete(wait=False)
        self.heat.run_until(lambda: history)
        self.balancer.hold("PENDING_UPDATE")
        self.heat.advance(20)
        self.balancer.hold("ACTIVE")
        took_effect = self.heat.now()
        self.heat.advance(50)
        self.heat.kill()
        self.assertComplete(stack.delete())
        self.assertEqual([{A: "DRAINING"}, {}], [conditions for _, conditions in history])
        self.assertTrue(100 <= history[1][0] - took_effect < 110, history[1][0] - took_effect)

    def test_a_disabled_node_is_removed_without_being_opened_to_drain(self):
        stack = self.created(self.one(condition="DISABLED", draining_timeout=100))
        history = self.history()
        self.assertComplete(stack.delete())
        self.assertEqual([{}], [conditions for _, conditions in history])

    def test_a_replacement_serves_before_the_old_node_drains(self):
        stack = self.created(self.one(A, draining_timeout=10))
        history = self.history()
        self.assertEqual(["node"], stack.dry_run(self.one(B))["replaced"])
        self.assertComplete(stack.update(self.one(B)))
        self.assertEqual(
            [{A: "ENABLED", B: "ENABLED"}, {A: "DRAINING", B: "ENABLED"}, {B: "ENABLED"}],
            [conditions for _, conditions in history],
        )

    def test_another_spelling_of_an_address_is_the_same_node(self):
        stack = self.created(self.one("2001:DB8:0::1"))
        self.assertComplete(stack.update(self.one("2001:db8::0001")))
        self.assertEqual(1, len(self.writes()))

    def test_nodes_that_change_together_share_writes(self):
        addresses = [f"192.0.2.{host}" for host in range(1, 13)]
        stack = self.created(self.many(addresses))
        self.assertComplete(stack.update(self.many(addresses, weight=5, draining_timeout=5)))
        self.assertEqual([5] * 12, [node[4] for node in self.nodes()])
        self.assertEqual(2, len(self.writes()))

    def test_one_bad_node_fails_alone(self):
        bad = self.balancer.forbidden_address
        good = [f"192.0.2.{host}" for host in range(1, 7)]
        stack = self.create(self.many([*good[:3], bad, *good[3:]]))
        self.heat.settle()
        self.assertFailed(stack, bad, "was refused")
        self.assertEqual(good, list(self.conditions()))
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())

    def test_a_node_that_someone_else_made_is_never_touched(self):
        self.balancer.add(A)
        before = self.balancer.records()
        stack = self.create(self.one())
        self.assertFailed(stack, f"already has a node at {A}:80")
        self.assertLess(self.heat.elapsed, 5)
        self.assertFailed(stack.update(self.one(weight=3)), "already has a node")
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.balancer.records())
        self.assertEqual([], self.writes())

    def test_a_node_that_someone_adds_just_before_our_write_is_not_taken(self):
        def add_first(request, send):
            if is_write(request) and not self.nodes():
                self.balancer.add(A)
            return send()

        self.heat.network.intercept(add_first)
        stack = self.assertFailed(self.create(self.one()), "already has a node")
        self.assertComplete(stack.delete())
        self.assertEqual({A: "ENABLED"}, self.conditions())

    def test_of_two_resources_with_one_address_only_one_gets_it(self):
        stack = self.create(self.many([A, A]))
        self.heat.settle()
        self.assertFailed(stack, "already has a node")
        self.assertEqual(1, sum(stack[name].id is not None for name in ("node0", "node1")))
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())

    def test_a_node_that_was_remade_by_hand_is_left_alone(self):
        stack = self.created(self.one(draining_timeout=10))
        self.balancer.remove(stack["node"].id)
        self.balancer.add(A)
        before = self.balancer.records()
        self.assertFailed(stack.check(), "now someone else's")
        self.assertFailed(stack.update(), "already has a node")
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.balancer.records())

    def test_check_sees_changes_by_hand_and_converge_mends_them(self):
        stack = self.created(self.one(weight=4))
        wanted = self.nodes()
        self.assertComplete(stack.check())
        for meddle, phrase in [
            (self.balancer.disable, "condition is DISABLED, not ENABLED"),
            (self.balancer.remove, "is missing"),
        ]:
            meddle(stack["node"].id)
            self.assertComplete(stack.update(converge=True))
            self.assertEqual(wanted, self.nodes())
            meddle(stack["node"].id)
            self.assertFailed(stack.check(), phrase)
            self.assertComplete(stack.update())
            self.assertEqual(wanted, self.nodes())
        self.assertEqual(str(self.balancer.records()[0]["id"]), stack["node"].id)

    def test_a_busy_balancer_is_waited_for_without_a_refusal(self):
        self.balancer.hold("PENDING_UPDATE")
        stack = self.create(self.one(), timeout=1)
        self.assertFailed(stack, "timed out", "PENDING_UPDATE")
        self.heat.later(10, lambda: self.balancer.hold("ACTIVE"))
        self.assertComplete(stack.update())
        self.assertEqual(1, len(self.writes()))

    def test_a_balancer_in_error_fails_at_once(self):
        stack = self.created(self.one())
        self.balancer.hold("ERROR")
        started = self.heat.now()
        second = self.assertFailed(self.create(self.one(B)), "is in ERROR")
        self.assertComplete(second.delete())
        self.assertFailed(stack.delete(), "is in ERROR")
        self.assertLess(self.heat.now() - started, 15)
        self.balancer.hold("ACTIVE")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())

    def test_immutable_is_not_taken_for_busy(self):
        def break_first(request, send):
            if is_write(request):
                self.balancer.hold("ERROR")
            return send()

        self.heat.network.intercept(break_first)
        self.assertFailed(self.create(self.one()), "is in ERROR")
        self.assertEqual(1, len(self.writes()))

    def test_a_deleted_balancer_fails_a_create_and_counts_as_deleted(self):
        stack = self.created(self.one(draining_timeout=600))
        self.balancer.delete()
        second = self.assertFailed(self.create(self.one(B)), "does not exist")
        self.assertFailed(stack.check(), "does not exist")
        self.assertIsNone(stack.attribute("node", "status"))
        self.assertComplete(stack.delete())
        self.assertComplete(second.delete())
        self.assertLess(self.heat.elapsed, 30)

    def test_a_delete_during_a_create_whose_write_lands_late_leaves_nothing(self):
        fault = faults.Late(self.heat, is_write)
        fault.seconds = 25
        stack = self.create(self.one(), wait=False)
        self.heat.run_until(lambda: fault.met)
        self.assertComplete(stack.delete())
        fault.finish()
        self.assertEqual([], self.nodes())

    def test_a_batch_that_lands_after_the_delete_brings_no_node_back(self):
        stack = self.created(self.many([A, B]))
        fault = faults.Late(self.heat, is_write)
        fault.seconds = 28
        stack.update(self.many([A, B], weight=2), wait=False)
        self.heat.run_until(lambda: fault.met)
        self.heat.advance(2)
        self.assertComplete(stack.delete())
        fault.finish()
        self.assertEqual([], self.nodes())

    def test_an_abandoned_node_is_adopted_and_an_external_one_only_read(self):
        data = self.created(self.one()).abandon()
        node_id = data["resources"]["node"]["resource_id"]
        wrong = self.assertFailed(self.create(self.one(B), adopt=data), "not for the node")
        self.assertComplete(wrong.delete())
        external = self.created(hot({"node": self.node() | {"external_id": node_id}}))
        self.assertEqual("ENABLED", external.attribute("node", "condition"))
        self.assertComplete(external.delete())
        self.assertEqual({A: "ENABLED"}, self.conditions())
        self.assertComplete(self.assertComplete(self.create(self.one(), adopt=data)).delete())
        self.assertEqual([], self.nodes())

    def test_no_fault_leaves_a_duplicate_or_an_orphan_or_touches_a_bystander(self):
        expected, bystanders = {}, []

        def operations():
            self.balancer.add(STRANGER, weight=7)
            bystanders[:] = self.balancer.records()
            steps = [
                (Create, [A, B], 2, {}),
                (Update, [A, B], 3, {"draining_timeout": 2}),
                (Update, [A, C], 3, {"draining_timeout": 2}),
            ]
            expected.clear()
            for kind, addresses, weight, more in steps:
                operation = kind(self.many(addresses, weight=weight, **more), user=self.user)
                expected[operation] = [(at, 80, "ENABLED", "PRIMARY", weight) for at in addresses]
            return [*expected, Delete()]

        def check(run):
            records = self.balancer.records()
            self.assertEqual(bystanders, [each for each in records if each in bystanders])
            ours = [each for each in records if each not in bystanders]
            wanted = [] if run.deleted else expected[run.operation]
            self.assertEqual(wanted, sorted(map(self.balancer.summary, ours)))
            if not run.deleted:
                held = {run.stack[name].id for name in ("node0", "node1")}
                self.assertEqual(held, {str(each["id"]) for each in ours})

        sweep(self, operations, check=check, sample=self.sample)
