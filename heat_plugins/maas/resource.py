"""What every MAAS resource type has in common."""

import enum
from typing import Any, ClassVar

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.resource import Properties, Reconciler
from heat_plugins.core.steps import Run
from heat_plugins.maas import ordering
from heat_plugins.maas.access import ANY_POOL, Access
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.watch import Watch


class IfExists(enum.StrEnum):
    FAIL = "FAIL"
    ADOPT = "ADOPT"
    TAKE_OVER = "TAKE_OVER"


REGION = schema.text(
    "Which MAAS: the NAME of a [maas:NAME] section in heat.conf. Default: [maas].", longest=255
)
IF_EXISTS = schema.text(
    "What to do if it exists already. FAIL names what is in the way. ADOPT uses it as it is, and "
    "never changes or deletes it. TAKE_OVER marks it and from then on treats it as this "
    "resource's own; it can follow ADOPT in an update.",
    choices=[choice.value for choice in IfExists],
    default=IfExists.FAIL.value,
)
TIMEOUT = schema.integer("Seconds to wait. Default: the stack's timeout.", least=1)


class MaasResource(Reconciler):
    """A type's schema must include ``"region": REGION``. The ledger key region is taken."""

    RULES: ClassVar[tuple[Any, ...]] = (ANY_POOL,)

    default_client_name = "maas"

    @property
    def region(self) -> str | None:
        """Where the object is, which a refused or failed update does not change."""
        saved = self.ledger.get("region")
        if saved is None:
            return self._region_in_template()
        return saved or None

    def _region_in_template(self) -> str | None:
        return (self.properties if self._wanted is None else self._wanted)["region"]

    @property
    def maas(self) -> Maas:
        return self.client_plugin().region(self.region)

    @property
    def watch(self) -> Watch:
        return Watch.of(self.maas)

    @property
    def access(self) -> Access:
        return Access.of(self.context, self.region, self.stack.tenant_id)

    def vet(self, props: Properties) -> None:
        """Types that override this call it first."""
        if "region" in props:
            self.client_plugin().region(props["region"])

    def add_dependencies(self, deps: Any) -> None:
        super().add_dependencies(deps)
        ordering.add_dependencies(self, deps)

    def handle_create(self) -> Run:
        run = super().handle_create()
        self._pin_region()
        return run

    def handle_update(self, json_snippet: Any, tmpl_diff: Any, prop_diff: Any) -> Run:
        run = super().handle_update(json_snippet, tmpl_diff, prop_diff)
        self._pin_region()
        return run

    def _pin_region(self) -> None:
        wanted = self.wanted["region"]
        self.client_plugin().region(wanted)
        if self.ledger.get("mark") and self.region != wanted:
            raise InvalidProperty(
                "region", "cannot change; add a resource for the other MAAS and remove this one"
            )
        self.ledger.put(region=wanted or "")
