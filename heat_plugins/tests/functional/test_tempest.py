"""Heat's own tests, from heat-tempest-plugin, on an engine that has the plugins loaded."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from heat_plugins.sandbox.identity import REGION
from heat_plugins.sandbox.service import ini
from heat_plugins.tests.functional import base

PACKAGE = "heat_tempest_plugin.tests.functional"
#: Those that touch what is patched: remote and nested stacks, dry runs and signals.
FEW = (
    "test_remote_stack.RemoteStackTest.test_remote_stack_alone",
    "test_remote_stack.RemoteStackTest.test_stack_create",
    "test_preview.StackPreviewTest.test_basic_pass",
    "test_preview.StackPreviewTest.test_nested_pass",
    "test_hooks.HooksTest.test_hook_pre_create_nested",
)
UNSERVED = (
    # These need Nova or Neutron, and do not say so.
    "EncryptedParametersTest.test_db_encryption",
    "StackPreviewTest.test_res_group_with_nested_template",
    # It expects an older Heat's punctuation in an error.
    "StackPreviewTest.test_basic_fail",
)
ALL = os.environ.get("HEAT_PLUGINS_TEMPEST") == "all"


@unittest.skipUnless(
    importlib.util.find_spec("heat_tempest_plugin") or os.environ.get("CI"),
    "needs the extra tempest",
)
class Tempest(base.FunctionalTest):
    def configuration(self):
        admin, member = self.admin.account, self.member.account
        return {
            "service_available": dict.fromkeys(
                ("cinder", "glance", "neutron", "nova", "swift"), False
            ),
            "heat_features_enabled": {"multi_cloud": False},
            "heat_plugin": {
                **member.credentials(),
                "admin_username": admin.username,
                "admin_password": admin.password,
                "admin_project_name": admin.project_name,
                "region": REGION,
                "build_interval": 1,
                "hidden_stack_tag": "hidden",
                "skip_functional_test_list": ",".join(UNSERVED),
            },
        }

    heat_configuration = {"options": {"DEFAULT": {"hidden_stack_tags": "hidden"}}} if ALL else {}

    def test_they_pass(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (directory / "tempest.conf").write_text(ini(self.configuration()))
        which = ["discover", "-v", "-s", PACKAGE] if ALL else [f"{PACKAGE}.{it}" for it in FEW]
        run = subprocess.run(
            [sys.executable, "-W", "ignore", "-m", "unittest", *which],
            cwd=directory,
            env=os.environ | {"TEMPEST_CONFIG_DIR": str(directory), "no_proxy": "*"},
            capture_output=True,
            text=True,
            check=False,
        )
        if ALL:
            print(run.stderr)
        self.assertEqual(0, run.returncode, run.stderr[-6000:])
        ran = int(re.search(r"^Ran (\d+) tests", run.stderr, re.MULTILINE)[1])
        skipped = int([0, *re.findall(r"skipped=(\d+)", run.stderr)][-1])
        self.assertGreaterEqual(ran - skipped, 41 if ALL else len(FEW))
