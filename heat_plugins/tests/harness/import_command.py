"""Running heat-plugins import in the test's own process."""

import dataclasses
import io
from pathlib import Path

import yaml

import heat_plugins
from heat_plugins.tests.harness.command import run_main

PILLAR = Path(heat_plugins.__file__).parents[1] / "examples" / "salt-pillar.yaml"


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def template(self):
        assert self.status == 0, self.err
        return yaml.safe_load(self.out)

    @property
    def properties(self):
        return {name: each["properties"] for name, each in self.template["resources"].items()}

    @property
    def paths(self):
        assert self.status == 0, self.err
        return [Path(line) for line in self.out.splitlines()]


def run_import(*words):
    # As under cron, where the locale spells only ASCII.
    out, err = io.TextIOWrapper(io.BytesIO(), "ascii"), io.StringIO()
    status = run_main(["import", *words], out, err)
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())
