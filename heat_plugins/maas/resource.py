"""What every MAAS resource type has in common."""

import collections
import dataclasses
from typing import Any, ClassVar

from heat.engine import function

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.resource import Reconciler
from heat_plugins.core.steps import Run
from heat_plugins.maas import config, ordering
from heat_plugins.maas.access import Access
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.grants import ANY_POOL, access_of
from heat_plugins.maas.login import Login
from heat_plugins.maas.watch import Watch

REGION = schema.text(
    "Which MAAS: the NAME of a [maas:NAME] section in heat.conf. Default: [maas].",
    longest=255,
    immutable=True,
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
    """A type's schema must include ``"region": REGION``. Ledger keys: region and login."""

    RULES: ClassVar[tuple[Any, ...]] = (ANY_POOL,)

    #: Whether later resources may need what it makes in MAAS, such as an image or a machine.
    CHANGES_REGION: ClassVar[bool] = True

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
    def given_names(self) -> list[str]:
        """The template's own properties. A default would overwrite what MAAS already has."""
        definition = self.frozen_definition() if self._wanted is None else self.definition
        raw = function.resolve(definition.properties(self.properties_schema).data)
        return [key for key in raw if raw[key] is not None]

    @property
    def maas(self) -> Maas:
        return self.client_plugin().region(self.region)

    @property
    def watch(self) -> Watch:
        return Watch.of(self.maas)

    @property
    def access(self) -> Access:
        return access_of(self.context, self.region, self.stack.tenant_id)

    def vet(self, props: Properties) -> None:
        """Types that override this call it first."""
        if "region" in props:
            self.client_plugin().region(props["region"])

    def finds_its_own(self) -> bool:
        """Whether MAAS shows what this resource holds. Asked after its url or key has changed."""
        return True

    @property
    def previous_login(self) -> Login | None:
        saved = self.ledger.get("login")
        return saved and Login(**saved)

    def verify_service(self, *, remember: bool = False) -> None:
        settings, before = self.maas.settings, self.previous_login
        if before == (now := Login.of(settings)):
            return
        changed = before and before.id not in config.previous_logins(self.region)
        if before and changed and self.resource_id is not None and not self.finds_its_own():
            raise before.refusal(settings)
        if remember:
            self.ledger.put(login=dataclasses.asdict(now))

    def vet_adopt_data(self) -> None:
        """For a group, whose members only its own ledger can name."""
        if (self.wanted["region"] or None) != self.region:
            raise InvalidProperty("region", "it differs from that of the adopt data")
        self.vet(self.wanted)
        if not self.ledger.get("mark"):
            raise PluginError("the adopt data is not from this type; use if_exists: TAKE_OVER")

    def handle_delete(self) -> Run:
        run = super().handle_delete()
        made_by = self.ledger.get("made_by")
        if self.operation.is_rollback and made_by not in (None, 0, self.operation.id):
            raise PluginError(
                "the rollback would delete this resource, which the update that it undoes did not "
                "make; update the stack with the template that you want"
            )
        return run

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

    def update_template_diff_properties(self, after_props: Any, before_props: Any) -> Any:
        """``_pin_region`` judges the region: a resource that has done nothing yet may change it."""
        before = collections.ChainMap({"region": after_props["region"]}, before_props)
        return super().update_template_diff_properties(after_props, before)

    def _pin_region(self) -> None:
        wanted = self.wanted["region"]
        self.client_plugin().region(wanted)
        if self.ledger.get("mark") and self.region != wanted:
            raise InvalidProperty(
                "region", "cannot change; add a resource for the other MAAS and remove this one"
            )
        self.ledger.put(region=wanted or "")
