"""Glance, with public images that hold a few bytes: the fake hypervisor never reads one."""

from collections.abc import Mapping

from heat_plugins.sandbox.service import ini
from heat_plugins.sandbox.services.compute_base import ComputePart

#: Oldest first.
IMAGES = ("debian-12", "ubuntu-22.04", "ubuntu-24.04")


class Glance(ComputePart):
    name = "glance"
    service_type = "image"
    modules = ("glance", "cheroot")

    def files(self) -> Mapping[str, str]:
        stores = ("files", "os_glance_staging_store", "os_glance_tasks_store")
        options = {
            "DEFAULT": {"enabled_backends": "files:file", "enabled_import_methods": "[]"},
            "database": self.database("glance"),
            "glance_store": {"default_backend": "files"},
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": self.shipped("glance-api-paste.ini"),
            },
            **{store: {"filesystem_store_datadir": self.data / store} for store in stores},
        }
        return {"glance-api.conf": ini(self.common_options(), options)}

    def populate(self) -> None:
        with self.as_admin() as glance:
            present = glance.get("/v2/images", params={"status": "active"}).json()["images"]
        for name in IMAGES:
            if name not in (image["name"] for image in present):
                self.add_image(name)

    def add_image(self, name: str, **fields: object) -> str:
        """Make an active image, public unless ``fields`` say otherwise. Returns its id."""
        body = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
        with self.as_admin() as glance:
            image = glance.post("/v2/images", json={**body, "name": name, **fields}).json()
            headers = {"Content-Type": "application/octet-stream"}
            glance.put(image["file"], data=bytes(512), headers=headers)
        return image["id"]
