"""Ceph's gateway from the system's packages, in place of Swift. Its objects are in memory."""

import uuid
from collections.abc import Mapping

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import Sections, Service, ini, require_programs

PROGRAMS = ("radosgw", "ceph-mon", "ceph-osd", "ceph", "monmaptool")


class Ceph(Service):
    name = "ceph"
    replaces = ("swift",)
    requires = ("keystone",)
    probe = "/swift/info"

    def ports(self) -> list[int]:
        """The OSD also takes the first four that are free from 6800."""
        return [self.port, self._monitor_port]

    def endpoints(self) -> Mapping[str, str]:
        return {"object-store": f"{self.url}/swift/v1/AUTH_%(project_id)s"}

    def check(self) -> None:
        require_programs(self.name, **dict.fromkeys(PROGRAMS, "radosgw ceph-mon ceph-osd"))

    def files(self) -> Mapping[str, str]:
        return {"ceph.conf": ini(self._cluster(), self._gateway())}

    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in super().environment().items() if not k.startswith("CEPH_")}
        return {**inherited, "CEPH_CONF": str(self.etc / "ceph.conf")}

    def command(self) -> list[str]:
        return self.launcher("ceph", self._fsid, self._monitor)

    @property
    def _monitor_port(self) -> int:
        return self.sandbox.state.port("ceph-mon")

    @property
    def _monitor(self) -> str:
        return f"v2:{HOST}:{self._monitor_port}"

    @property
    def _fsid(self) -> uuid.UUID:
        return uuid.UUID(self.sandbox.state.secret("id of the ceph cluster"))

    def _cluster(self) -> Sections:
        return {
            "global": {
                "fsid": self._fsid,
                "mon_host": self._monitor,
                "public_addr": HOST,
                "cluster_addr": HOST,
                "ms_bind_msgr1": "false",
                **{f"auth_{who}_required": "none" for who in ("cluster", "service", "client")},
                "keyring": "/dev/null",
                "run_dir": self.data,
                "crash_dir": self.data,
                "admin_socket": '""',  # A socket's path holds only 107 bytes.
                "log_file": self.log,
                "mon_cluster_log_to_file": "false",
                "osd_pool_default_size": 1,
                "osd_pool_default_min_size": 1,
                "osd_pool_default_pg_num": 1,
                "osd_pool_default_pgp_num": 1,
                "osd_pool_default_pg_autoscale_mode": "off",
                "osd_crush_chooseleaf_type": 0,
            },
            "mon": {"mon_data": self.data / "mon", "mon_data_avail_crit": 0},
            "osd": {
                "osd_data": self.data / "osd",
                "osd_objectstore": "memstore",
                "memstore_device_bytes": 2**30,
                "osd_class_update_on_start": "false",
                # The launcher places it, before it starts.
                "osd_crush_update_on_start": "false",
            },
        }

    def _gateway(self) -> Sections:
        identity = self.sandbox.identity
        return {
            "client.rgw": {
                # Without this the gateway never listens.
                "ms_mon_client_mode": "crc",
                "rgw_data": self.data / "rgw",
                "rgw_frontends": f"beast endpoint={HOST}:{self.port}",
                "rgw_thread_pool_size": 32,
                "rgw_swift_account_in_url": "true",
                "rgw_swift_versioning_enabled": "true",
                "rgw_keystone_url": identity.url.removesuffix("/v3"),
                "rgw_keystone_api_version": 3,
                "rgw_keystone_admin_user": identity.service.username,
                "rgw_keystone_admin_password": identity.service.password,
                "rgw_keystone_admin_project": identity.service.project_name,
                "rgw_keystone_admin_domain": "Default",
                "rgw_keystone_accepted_roles": "admin,member",
                "rgw_keystone_implicit_tenants": "true",
            }
        }
