"""A resource that only waits, for tests of the services themselves."""

from heat_plugins.tests.harness.stack import hot


def probe(**properties):
    return hot(
        {"it": {"type": "OS::Heat::TestResource", "properties": properties}},
        {"value": {"get_attr": ["it", "output"]}},
    )
