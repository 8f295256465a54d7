"""The record of requests."""

from collections import Counter
from typing import Any

from heat_plugins.sandbox.maas.replies import PREFIX
from heat_plugins.sandbox.maas.request import Request

Entry = dict[str, Any]


class Journal:
    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def open(self, now: float, request: Request, fault: str | None) -> Entry:
        entry = {
            "index": len(self.entries),
            "time": now,
            "method": request.method,
            "path": request.path.removeprefix(PREFIX),
            "op": request.op,
            "params": {
                name: values[0] if len(values) == 1 else values
                for name, values in request.fields.items()
            },
            "user": None,
            "fault": fault,
            "carried_out": False,
            "status": None,
            "records": 0,
        }
        self.entries.append(entry)
        return entry

    def counters(self, since: int) -> dict[str, Any]:
        entries = self.entries[since:]
        reads = sum(entry["method"] == "GET" for entry in entries)
        return {
            "requests": len(entries),
            "reads": reads,
            "writes": len(entries) - reads,
            "records": sum(entry["records"] for entry in entries),
            "records_read": sum(it["records"] for it in entries if it["method"] == "GET"),
            "faults": sum(entry["fault"] is not None for entry in entries),
            "by_op": dict(Counter(entry["op"] or entry["method"] for entry in entries)),
        }
