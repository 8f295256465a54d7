"""The agent that runs each balancer's HAProxy: ``PORT``."""

from heat_plugins.sandbox.launch import runtime


def main() -> None:
    (port,) = runtime.begin()
    from heat_plugins.sandbox.haproxy.agent import Agent

    runtime.loaded()
    Agent(int(port)).serve_forever()


if __name__ == "__main__":
    main()
