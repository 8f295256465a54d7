"""What a group's members say of a MAAS url or key that has changed."""

from collections.abc import Callable

from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.plan.state import Store
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.login import Login


def require_same_user(maas: Maas, store: Callable[[], Store], before: Login | None) -> None:
    """To an ordinary user, another's machines look as if they had been deleted."""
    if before and before.key == Login.of(maas.settings).key:
        return
    owners = {member.state.owner for member in store().members if not member.state.adopted}
    if not owners - {None}:
        return
    user = maas.get("users", op="whoami")
    if not user["is_superuser"] and (others := owners - {None, user["username"]}):
        raise PluginError(
            f"the API key of {maas.settings.source} is now that of MAAS user {user['username']}, "
            f"who cannot see the machines of {', '.join(sorted(map(str, others)))}. This resource "
            "was not changed; restore the key, or use an admin's"
        )


def finds_members(maas: Maas, mark: str, store: Store, before: Login | None) -> bool:
    """One machine under our mark proves the MAAS. At the same address, so does its mere id."""
    members = [member for member in store.members if member.state.system_id]
    seen = OwnershipCheck(maas, mark).survey(members)
    same_url = before is not None and before.url == Login.of(maas.settings).url
    return not members or any(
        seen[m.key].ours or (seen[m.key].found is not None and (same_url or m.state.adopted))
        for m in members
    )
