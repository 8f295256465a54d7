"""Horizon's own form sends each default in place of the stack's value, so no default may wipe."""

import re
from pathlib import Path

import testtools
import yaml

ROOT = Path(__file__).resolve().parents[3]
DEPLOYMENTS = ("OS::MAAS::Deployment", "OS::MAAS::DeploymentGroup")
CHOOSE_MACHINES = ("count", "machine", "machines", "remove", "inventory", "pxe_mac")
INSTALL = ("distro_series", "osystem", "hwe_kernel", "user_data", "interfaces")


def templates():
    for path in (ROOT / "examples").rglob("*.yaml"):
        yield path.name, path.read_text("utf-8")
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for text in re.findall(r"(?ms)^heat_template_version.*?(?=^```|^EOF)", path.read_text()):
            yield path.name, text


def nodes(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from nodes(each)


def wiping_properties(resource):
    kind, properties = resource["type"], resource["properties"]
    if kind == "OS::Nova::Compute":
        return ("image", "image_name", "image_exclude", "user_data")
    if kind in DEPLOYMENTS and properties.get("on_change") in ("REDEPLOY", "REPLACE"):
        return CHOOSE_MACHINES + INSTALL
    return CHOOSE_MACHINES if kind.startswith("OS::MAAS::") else ()


def wiping_defaults(template):
    used = {
        str(node["get_param"])
        for resource in nodes(template["resources"])
        if {"type", "properties"} <= resource.keys()
        for name in wiping_properties(resource)
        for node in nodes(resource["properties"].get(name))
        if "get_param" in node
    }
    parameters = template.get("parameters", {})
    return sorted(name for name in used if "default" in parameters.get(name, {}))


class DefaultsTest(testtools.TestCase):
    def test_no_example_has_a_default_that_sizes_or_reinstalls_a_fleet(self):
        found = [
            (name, wiping_defaults(yaml.safe_load(text)))
            for name, text in templates()
            if "heat_template_version" in text
        ]
        self.assertEqual([], [each for each in found if each[1]])
        self.assertLessEqual({"README.md", "tutorial.md", "cluster.yaml"}, dict(found).keys())

    def test_such_a_default_is_found(self):
        properties = {"count": {"get_param": "n"}, "max_in_flight": {"get_param": "pace"}}
        template = {
            "parameters": {"n": {"default": 4}, "pace": {"default": 2}},
            "resources": {"web": {"type": DEPLOYMENTS[1], "properties": properties}},
        }
        self.assertEqual(["n"], wiping_defaults(template))
