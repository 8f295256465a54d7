"""MariaDB from the system's packages, with a data directory of its own."""

import os
import shutil
from collections.abc import Mapping
from typing import Any

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import Service, find_program, ini


def _program(name: str) -> str:
    # An ordinary user's PATH lacks the directories where distributions put servers.
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/libexec"])
    return find_program("mariadb", name, "mariadb-server", path)


class MariaDB(Service):
    name = "mariadb"
    modules = ("pymysql",)
    grace = 30

    @property
    def url(self) -> str:
        return f"mysql://{HOST}:{self.port}"

    def database_url(self, database: str) -> str:
        """What goes in a service's ``[database] connection``."""
        return (
            f"mysql+pymysql://sandbox:{self._password}@{HOST}:{self.port}/{database}?charset=utf8"
        )

    def check(self) -> None:
        super().check()
        _program("mariadbd")
        _program("mariadb-install-db")

    def files(self) -> Mapping[str, str]:
        options = {
            "socket": "mariadb.sock",  # Relative, as a socket's path holds only 107 bytes.
            "bind-address": HOST,
            "port": self.port,
            "skip-name-resolve": 1,
            "max-connections": 1000,
            "innodb-log-file-size": "16M",
            # A commit survives a killed server, though not a power cut.
            "innodb-flush-log-at-trx-commit": 2,
        }
        return {
            "my.cnf": ini({"mariadbd": options}),
            "users.sql": (
                f"CREATE USER IF NOT EXISTS sandbox@'{HOST}' IDENTIFIED BY '{self._password}';\n"
                f"GRANT ALL ON *.* TO sandbox@'{HOST}';\n"
            ),
        }

    def environment(self) -> dict[str, str]:
        # A server that starts deletes every temporary table there, another server's too.
        return {**super().environment(), "TMPDIR": str(self.data)}

    def prepare(self) -> None:
        shutil.rmtree(self.data / "db", ignore_errors=True)
        options = [
            "--no-defaults",
            "--datadir=./db",
            "--skip-test-db",
            "--innodb-log-file-size=16M",
        ]
        self.run([_program("mariadb-install-db"), *options, *self._user()])

    def command(self) -> list[str]:
        return [
            _program("mariadbd"),
            f"--defaults-file={self.etc}/my.cnf",
            f"--datadir={self.data}/db",
            f"--init-file={self.etc}/users.sql",
            *self._user(),
        ]

    def ready(self) -> bool:
        import pymysql

        try:
            self._connect().close()
        except pymysql.OperationalError:
            return False
        return True

    @property
    def _password(self) -> str:
        return self.sandbox.state.secret("password of mariadb")

    @staticmethod
    def _user() -> list[str]:
        return ["--user=root"] if os.geteuid() == 0 else []

    def _connect(self) -> Any:
        import pymysql

        return pymysql.connect(host=HOST, port=self.port, user="sandbox", password=self._password)
