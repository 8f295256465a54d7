"""Naming the machine that has our BMC settings already, which MAAS reports as a bare conflict."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.enlistment import entry

_PREFIX = "power_parameters_"


@contextlib.contextmanager
def naming_duplicates(
    maas: Maas, access: Access, form: Mapping[str, Any], mark: str, system_id: str | None = None
) -> Iterator[None]:
    """Around the request that sends ``form``, for the machine with this mark or id."""
    try:
        yield
    except RemoteError as error:
        ours = {k.removeprefix(_PREFIX): v for k, v in form.items() if k.startswith(_PREFIX)}
        if error.status != 409 or not error.transient or "power_address" not in ours:
            raise
        for other, theirs in maas.get("machines", op="power_parameters").items():
            if other == system_id or any(str(theirs.get(k)) != str(v) for k, v in ours.items()):
                continue
            twin = machines.read(maas, other)
            if twin and entry.mark_on(twin) != mark:
                named = twin if access.reaches(twin) else "another machine"
                cause = f"{named} has the same BMC settings, which MAAS allows only once"
                raise InvalidProperty("power_parameters", cause) from None
        raise
