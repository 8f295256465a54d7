"""A new Ceph cluster of one monitor, one OSD and one gateway: ``FSID MONITOR_ADDRESS``.

The OSD's store is in memory, and a monitor that outlived it would wait for the lost data for ever.
So each start makes both afresh, in the working directory.
"""

import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path


def _run(*command: str) -> None:
    subprocess.run(command, check=True)


def main() -> None:
    fsid, monitor = sys.argv[1:]
    for name in ("mon", "osd", "rgw"):
        shutil.rmtree(name, ignore_errors=True)
        Path(name).mkdir()
    _run(
        "monmaptool", "--create", "--clobber", "--fsid", fsid, "--addv", "a", f"[{monitor}]", "map"
    )
    _run("ceph-mon", "-i", "a", "--mkfs", "--monmap", "map")
    daemons = [subprocess.Popen(["ceph-mon", "-i", "a", "-f"])]
    try:
        osd = str(uuid.uuid4())
        _run("ceph", "osd", "new", osd)
        _run("ceph", "osd", "crush", "add", "osd.0", "1", "root=default")
        _run("ceph-osd", "-i", "0", "--mkfs", "--osd-uuid", osd)
        daemons.append(subprocess.Popen(["ceph-osd", "-i", "0", "-f"]))
        daemons.append(subprocess.Popen(["radosgw", "-n", "client.rgw", "-f"]))
        ended, _ = os.wait()
        sys.exit(f"this ended: {next(each.args for each in daemons if each.pid == ended)!r}")
    finally:
        for daemon in daemons:
            daemon.kill()


if __name__ == "__main__":
    main()
