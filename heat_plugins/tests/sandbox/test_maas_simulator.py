"""What the simulator adds to the recordings: time, failures, faults and ways to look inside."""

import contextlib
import hashlib
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address, ip_network
from pathlib import Path

import ddt
import fixtures
import requests
import urllib3
from hypothesis import given, settings, strategies
from oauthlib import oauth1
from oslotest import base

from heat_plugins.cli.main import main
from heat_plugins.sandbox.maas import API_KEY, ControlClient, Server, Simulator, routing
from heat_plugins.sandbox.maas.model import addresses
from heat_plugins.tests.harness.certificate import self_signed

DURATIONS = {"commission_seconds": 40, "deploy_seconds": 100, "release_seconds": 5}


class Client:
    def __init__(self, url, key=API_KEY):
        consumer, token, secret = key.split(":")
        self.signer = oauth1.Client(consumer, "", token, secret, signature_method="PLAINTEXT")
        self.url = f"{url}/api/2.0/"
        self.session = requests.Session()
        self.session.trust_env = False

    def request(self, method, path, **options):
        _, headers, _ = self.signer.sign(self.url)
        options = {"headers": headers, "timeout": 60, "allow_redirects": False} | options
        return self.session.request(method, self.url + path, **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params)

    def post(self, path, **fields):
        return self.request("POST", path, data=fields)

    def allocate(self, **fields):
        return self.post("machines/?op=allocate", **fields)


class SimulatorTestCase(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.now, self.slept = 1000, []
        self.simulator = Simulator(
            3, clock=lambda: self.now, sleep=self.slept.append, erase_seconds=30, **DURATIONS
        )
        self.client, self.control = self.connect()
        self.addCleanup(self.client.session.close)
        self.first = f"machines/{self.machine()['system_id']}/"

    def connect(self):
        client = Client("http://maas.test/MAAS")
        client.session.mount("http://maas.test/", self.simulator.adapter())
        return client, self.simulator.control

    def machine(self):
        return self.control.machine("node-001")

    def do(self, op, wait=0, **fields):
        response = self.client.post(f"{self.first}?op={op}", **fields)
        self.now += wait
        return response

    def allocated(self):
        return len(self.control.machines("Allocated"))


@ddt.ddt
class HardwareTest(SimulatorTestCase):
    def changes(self):
        return [(change["time"], change["to"]) for change in self.control.timeline("node-001")]

    def test_states_end_when_they_were_due_however_late_anyone_looks(self):
        self.do("commission", 500)
        self.do("deploy", 99, user_data="aGVsbG8=", agent_name="token")
        self.assertEqual("Deploying", self.machine()["status"])
        self.now += 401
        self.assertEqual(
            ("hello", "token"), tuple(map(self.machine().get, ("user_data", "agent_name")))
        )
        self.do("release", 500)
        self.assertEqual(
            [
                (1000, "Commissioning"),
                (1030, "Testing"),
                (1040, "Ready"),
                (1500, "Allocated"),
                (1500, "Deploying"),
                (1600, "Deployed"),
                (2000, "Releasing"),
                (2005, "Ready"),
            ],
            self.changes(),
        )

    def test_an_aborted_deployment_does_not_finish_the_next_one_early(self):
        self.do("deploy", 90)
        self.do("abort")
        self.do("deploy", 50)
        self.assertEqual(("Deploying", 2), (self.machine()["status"], self.machine()["installs"]))

    @ddt.data(
        ("commissioning", "commission", "Failed commissioning"),
        ("testing", "commission", "Failed testing"),
        ("deployment", "deploy", "Failed deployment"),
        ("deployment-timeout", "deploy", "Failed deployment"),
        ("deployment-hangs", "deploy", "Deploying"),
    )
    @ddt.unpack
    def test_an_ordered_failure_strikes_only_its_machine(self, failure, op, status):
        self.control.fail(failure, "node-001")
        self.client.post(f"machines/{self.control.machine('node-002')['system_id']}/?op={op}")
        self.do(op, 10_000)
        self.assertEqual(status, self.machine()["status"])
        self.assertIn(self.control.machine("node-002")["status"], ("Ready", "Deployed"))

    def test_the_next_two_deployments_fail_wherever_they_are(self):
        self.control.fail("deployment", times=2)
        for machine in self.control.machines():
            self.client.post(f"machines/{machine['system_id']}/?op=deploy")
        self.now += 100
        self.assertEqual(["node-003"], [m["hostname"] for m in self.control.machines("Deployed")])

    def test_a_failed_script_shows_in_the_results(self):
        self.control.fail("testing")
        self.do("commission", 40)
        path = f"nodes/{self.machine()['system_id']}/results/current-testing/"
        (result,) = self.client.get(path).json()["results"]
        self.assertEqual(("smartctl-validate", "Failed"), (result["name"], result["status_name"]))

    def test_a_failed_release_leaves_the_machine_deployed_without_its_token(self):
        self.do("deploy", 100, agent_name="token")
        self.control.fail("release")
        self.assertEqual(500, self.do("release", 100).status_code)
        self.assertEqual(("Deployed", ""), (self.machine()["status"], self.machine()["agent_name"]))

    def test_releasing_after_a_failed_erase_frees_the_machine_unerased(self):
        self.do("deploy", 100)
        self.do("release", 30, erase="true")
        self.assertEqual((1, False), (self.machine()["erasures"], self.machine()["freed_unerased"]))
        self.do("deploy", 100)
        self.control.fail("erasing")
        self.do("release", 30, erase="true")
        self.assertEqual("Failed disk erasing", self.machine()["status"])
        self.do("release", 5)
        self.assertEqual((1, True), (self.machine()["erasures"], self.machine()["freed_unerased"]))

    def test_a_step_that_hardware_could_not_take_is_refused(self):
        self.assertRaises(ValueError, self.control.hardware, "deployed", "node-001")

    def test_a_large_fleet_gets_a_large_subnet_and_an_address_each(self):
        self.control.reset(151)
        self.control.add_machines(160, status="Deployed")
        found = {ip for machine in self.control.machines() for ip in machine["addresses"]}
        self.assertEqual(160, len(found))
        self.assertTrue(all(ip_address(ip) in ip_network("198.18.0.0/15") for ip in found))

    @settings(derandomize=True, database=None, deadline=None, max_examples=50)
    @given(strategies.lists(strategies.tuples(strategies.booleans(), strategies.integers(0, 9))))
    def test_runs_of_addresses_are_those_taken_and_not_freed(self, moves):
        book, used = addresses.AddressBook(), set()
        for taking, value in moves:
            if taking:
                book.take(addresses.text(value), self)
            else:
                book.free(addresses.text(value))
            used = used | {value} if taking else used - {value}
        self.assertEqual(used, {n for low, high in book.runs for n in range(low, high + 1)})


@ddt.ddt
class InspectionTest(SimulatorTestCase):
    def test_the_snapshot_is_the_same_once_everything_is_undone(self):
        before = self.control.snapshot()
        fabric = self.control.call("POST", "fabrics/", {"name": "f"})
        self.do("deploy", 100)
        self.do("release", 5)
        self.do("commission", 40)
        self.assertNotEqual(before, self.control.snapshot())
        self.control.call("DELETE", f"fabrics/{fabric['id']}/")
        self.assertEqual(before, self.control.snapshot())

    @ddt.data(
        ("POST", "machines/?op=allocate", {"agent_name": "x"}, "machines"),
        ("PUT", "machines/{id}/", {"power_parameters_power_user": "x"}, "machines"),
        ("POST", "nodes/{id}/interfaces/eth1/?op=link_subnet", {"mode": "dhcp"}, "machines"),
        ("POST", "nodes/{id}/interfaces/eth0/?op=set_default_gateway", {}, "machines"),
        ("POST", "nodes/{id}/blockdevices/sdb/?op=format", {"fstype": "xfs"}, "machines"),
        ("PUT", "subnets/1/", {"description": "x"}, "subnets"),
        ("PUT", "vlans/5001/", {"dhcp_on": False}, "vlans"),
        ("POST", "maas/?op=set_config", {"name": "theme", "value": "x"}, "config"),
        (
            "POST",
            "dnsresourcerecords/",
            {"fqdn": "a.maas", "rrtype": "TXT", "rrdata": "x"},
            "dnsresources",
        ),
    )
    @ddt.unpack
    def test_the_snapshot_shows_a_change_in_one_place(self, method, path, params, kind):
        before = self.control.snapshot()
        self.control.call(method, path.format(id=self.machine()["system_id"]), params)
        after = self.control.snapshot()
        self.assertEqual([kind], [name for name in before if before[name] != after[name]])

    def test_the_journal_counts_requests_and_records_but_not_hand_edits(self):
        self.client.get("machines/")
        self.client.allocate(agent_name="token")
        self.control.call("POST", "machines/?op=allocate")
        counters = self.control.counters()
        self.assertEqual((2, 1, 4), (counters["requests"], counters["writes"], counters["records"]))
        (entry,) = self.control.journal(1)
        self.assertEqual(("allocate", {"agent_name": "token"}), (entry["op"], entry["params"]))

    def test_real_latency_grows_with_the_records_returned(self):
        for request in (
            lambda: self.client.get("machines/", status="deploying"),
            lambda: self.client.get("machines/"),
            lambda: self.client.get(self.first),
            self.client.allocate,
        ):
            # The clock stands still, so each needs a region that is not busy with the one before.
            self.control.set_latency("real")
            request()
        self.assertEqual([0.3, 0.405, 0.2, 0.281], [round(seconds, 3) for seconds in self.slept])

    def test_devices_and_controllers_are_filtered_like_machines(self):
        self.client.post("devices/", hostname="printer", mac_addresses="52:54:00:dd:00:01")
        for path, query, found in (
            ("devices/", {"zone": "default"}, ["printer"]),
            ("devices/", {"subnets": "id:1"}, []),
            ("rackcontrollers/", {"vlans": "id:5001"}, ["rack"]),
            ("rackcontrollers/", {"tags": "virtual"}, []),
        ):
            self.assertEqual(found, [n["hostname"] for n in self.client.get(path, **query).json()])

    def test_no_handler_breaks_on_nonsense(self):
        names = "name vid size cidr mode subnet parent parents vlan fqdn ip start_ip tag id value"
        for value in ("", "1", "²", "../x?op=release\n"):
            for path, method, op, _ in routing.operations():
                if method != "DELETE":
                    path = path.replace("{node}", self.machine()["system_id"])
                    path = "/".join("2" if "{" in part else part for part in path.split("/"))
                    fields = dict.fromkeys(names.split(), value) | ({"op": op} if op else {})
                    response = self.client.request(method, path, params=fields, data=fields)
                    self.assertNotIn("Simulator error", response.text, (path, op, value))


class ImageTest(SimulatorTestCase):
    def announce(self):
        made = self.client.post(
            "boot-resources/",
            name="custom/mine",
            architecture="amd64/generic",
            sha256=hashlib.sha256(b"abcdef").hexdigest(),
            size=6,
        )
        (version,) = made.json()["sets"].values()
        return version["files"]["root.tgz"]["upload_uri"].removeprefix("/MAAS/api/2.0/")

    def test_an_image_can_be_deployed_once_its_last_chunk_is_in(self):
        upload = self.announce()
        self.client.request("PUT", upload, data=b"abc")
        self.assertEqual(400, self.do("deploy", distro_series="custom/mine").status_code)
        self.client.request("PUT", upload, data=b"def")
        self.assertEqual("custom", self.do("deploy", distro_series="custom/mine").json()["osystem"])

    def test_a_chunk_that_is_sent_twice_fails_the_checksum(self):
        upload = self.announce()
        self.client.request("PUT", upload, data=b"abc")
        self.assertIn("SHA256", self.client.request("PUT", upload, data=b"abc").text)

    def test_an_import_takes_time_and_brings_the_selected_release(self):
        self.client.post("boot-sources/1/selections/", os="ubuntu", release="focal", arches="amd64")
        self.client.post("boot-resources/?op=import")
        self.assertTrue(self.client.get("boot-resources/", op="is_importing").json())
        self.assertEqual(400, self.do("deploy", distro_series="focal").status_code)
        self.now += 60
        self.assertEqual(200, self.do("deploy", distro_series="focal").status_code)


@ddt.ddt
class FaultsInProcessTest(SimulatorTestCase):
    @ddt.data(
        ("refuse", {"retry_after": 10}, 503, "text/plain", 0),
        ("refuse", {}, 503, "text/plain", 0),
        ("refuse", {"status": 500}, 500, "text/plain", 0),
        ("refuse", {"status": 502}, 502, "text/html", 0),
        ("html", {}, 200, "text/html", 0),
        ("fail-after", {"status": 504}, 504, "text/html", 1),
    )
    @ddt.unpack
    def test_error_replies(self, kind, options, status, content_type, carried_out):
        self.control.fault(kind, **options)
        response = self.client.allocate()
        self.assertEqual((status, carried_out), (response.status_code, self.allocated()))
        self.assertIn(content_type, response.headers["Content-Type"])
        self.assertEqual(
            "10" if options.get("retry_after") else None, response.headers.get("Retry-After")
        )
        self.assertEqual(200, self.client.allocate().status_code)

    def test_a_conflict_is_the_page_that_maas_sends(self):
        self.control.fault("refuse", status=409)
        response = self.client.allocate()
        self.assertEqual(("5", 0), (response.headers["Retry-After"], self.allocated()))
        self.assertIn("Conflict error", response.text)

    @ddt.data(
        ("drop", requests.ConnectionError, 0),
        ("lose-reply", requests.ConnectionError, 1),
        ("cut-short", requests.exceptions.ChunkedEncodingError, 1),
    )
    @ddt.unpack
    def test_broken_connections(self, kind, error, carried_out):
        if kind == "cut-short" and urllib3.__version__.startswith("1."):
            self.skipTest("this urllib3 takes a short body for a whole one")
        self.control.fault(kind)
        self.assertRaises(error, self.client.allocate)
        self.assertEqual(carried_out, self.allocated())

    def test_a_late_request_takes_effect_after_the_client_has_looked(self):
        self.control.fault("late", seconds=3)
        self.assertRaises(requests.ConnectionError, self.client.allocate, agent_name="token")
        self.now += 2
        self.assertEqual([], self.client.get("machines/", agent_name="token").json())
        self.now += 1
        self.assertEqual(1, len(self.client.get("machines/", agent_name="token").json()))

    def test_an_endless_reply_does_not_end(self):
        self.control.fault("endless")
        with self.client.request("GET", "machines/", stream=True) as response:
            self.assertEqual(2**20, len(response.raw.read(2**20)))

    def test_a_redirect_names_the_given_place(self):
        self.control.fault("redirect", location=self.client.url + "version/", status=307)
        response = self.client.allocate()
        self.assertEqual(self.client.url + "version/", response.headers["Location"])
        self.assertEqual((307, 0), (response.status_code, self.allocated()))

    def test_only_matching_requests_count_towards_the_nth(self):
        self.control.fault("refuse", method="GET", path="^zones/", nth=2, times=2)
        paths = ("zones/", "tags/", "zones/", "tags/", "zones/", "zones/")
        statuses = [self.client.get(path).status_code for path in paths]
        self.assertEqual([200, 200, 503, 200, 503, 200], statuses)
        self.assertEqual(2, self.control.faults()[0]["fired"])

    def test_nothing_is_carried_out_during_an_outage(self):
        self.control.outage()
        self.assertRaises(requests.ConnectionError, self.client.allocate)
        self.control.outage(False)
        self.client.allocate()
        self.assertEqual(1, self.allocated())

    @ddt.data(("hold-before", False, 0, 1), ("hold-before", True, 0, 0), ("hold-after", True, 1, 1))
    @ddt.unpack
    def test_a_held_request_waits_while_others_pass(self, kind, discard, meanwhile, finally_):
        self.control.fault(kind, op="allocate")
        with ThreadPoolExecutor() as pool:
            self.addCleanup(self.control.release_held)
            waiting = pool.submit(self.client.allocate)
            held = self.control.wait_held()
            seen = self.client.get("machines/", status="allocated").json()
            self.control.release_held(discard=discard)
        self.assertEqual(["allocate"], [entry["op"] for entry in held])
        self.assertEqual((meanwhile, finally_), (len(seen), self.allocated()))
        self.assertEqual(discard, isinstance(waiting.exception(), requests.ConnectionError))

    def test_a_wrong_order_says_what_is_allowed(self):
        self.assertIn("lose-reply", str(self.assertRaises(ValueError, self.control.fault, "x")))
        self.assertRaises(ValueError, self.control.reset, deploy_minutes=1)
        self.assertRaises(ValueError, self.control.add_machines, hostname="node-001")


class FaultsOverHttpTest(FaultsInProcessTest):
    def connect(self):
        server = Server(self.simulator).start()
        self.addCleanup(server.stop)
        return Client(server.url), ControlClient(server.url)


@ddt.ddt
class TransportTest(SimulatorTestCase):
    @ddt.data(("hold-before", 0), ("hold-after", 1))
    @ddt.unpack
    def test_a_client_in_one_thread_can_be_ended_at_a_hold(self, kind, carried_out):
        def die(entry):
            raise InterruptedError(entry["op"])

        self.client.session.mount("http://maas.test/", self.simulator.adapter(die))
        self.control.fault(kind)
        self.assertRaises(InterruptedError, self.client.allocate)
        self.assertEqual(carried_out, self.allocated())

    def test_racing_clients_never_share_a_machine(self):
        with Server(self.simulator) as server, ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda _: Client(server.url).allocate(), range(8)))
        self.assertEqual([200] * 3 + [409] * 5, sorted(reply.status_code for reply in replies))
        self.assertEqual(3, len({reply.json()["system_id"] for reply in replies if reply.ok}))

    def test_tls_needs_the_certificate_to_be_trusted(self):
        pem = Path(self.useFixture(fixtures.TempDir()).path, "maas.pem")
        pem.write_bytes(self_signed())
        with Server(self.simulator, certfile=str(pem)) as server:
            client = Client(server.url)
            self.assertRaises(requests.exceptions.SSLError, client.get, "version/")
            self.assertTrue(client.request("GET", "machines/", verify=str(pem)).ok)

    def test_the_command_serves_until_it_is_ended(self):
        script = "import sys; from heat_plugins.cli.main import main; sys.exit(main())"
        options = ["--port", "0", "--machines", "2", "--api-key", "a:b:c"]
        command = [sys.executable, "-c", script, "simulate", "maas", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().split()[-1]
                self.assertEqual(2, len(Client(url, "a:b:c").get("machines/").json()))
                self.assertEqual(401, Client(url).get("machines/").status_code)
            finally:
                process.terminate()
        self.assertEqual(0, process.returncode)

    def test_the_command_explains_a_port_in_use_and_a_bad_key(self):
        errors = io.StringIO()
        with Server(self.simulator) as server, contextlib.redirect_stderr(errors):
            self.assertEqual(1, main(["simulate", "maas", "--port", str(server.port)]))
            self.assertEqual(1, main(["simulate", "maas", "--port", "0", "--api-key", "secret"]))
        self.assertIn(f"cannot serve on port {server.port}", errors.getvalue())
        self.assertIn("consumer:token:secret", errors.getvalue())


class ComposedMachines(base.BaseTestCase):
    def test_one_that_is_marked_broken_stays(self):
        simulator = Simulator(machines=0)
        simulator.control.add_vm_host()
        with Server(simulator) as server:
            client = Client(server.url)
            path = f"machines/{client.allocate().json()['system_id']}/"
            self.assertEqual(200, client.post(f"{path}?op=mark_broken").status_code)
            self.assertEqual("Broken", client.get(path).json()["status_name"])
