"""What the two signal types share."""

from heat_plugins.core import policy, validation
from heat_plugins.core.resource import Reconciler
from heat_plugins.swift import access


class SwiftResource(Reconciler):
    """Acts with the stack's own token, so anyone may use it."""

    POLICY = policy.ANYONE
    default_client_name = access.CLIENT

    def describe(self) -> None:
        """Nothing, so that ``resource show`` lists every attribute, as for Heat's own types."""

    def validate_external(self) -> None:
        cause = f"{self.type()} cannot have an external_id: it belongs to one stack"
        raise validation.refusal(self, cause)
