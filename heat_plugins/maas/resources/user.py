"""OS::MAAS::User."""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values

#: MAAS's own accounts.
_SYSTEM = ("MAAS", "maas-init-node")


def _as_stored(address: str) -> str:
    """MAAS writes the domain in lower case."""
    mailbox, at, domain = address.rpartition("@")
    return f"{mailbox}@{domain.lower()}" if at else address


def _email(text: str) -> str:
    return _as_stored(fields.matching(r"[^@\s]+@[^@\s]+", "is not an e-mail address")(text))


class User(RegionObject):
    """A local MAAS account. MAAS's API can make and delete one, but not change it."""

    TYPE_NAME = "OS::MAAS::User"
    NOUN = "user"
    ROUTE = "users"
    ID = "username"
    KEY = ("username",)
    FIELDS = {
        "username": fields.text(
            "The account's name. Another name is another account, with another e-mail address.",
            required=True,
            longest=150,
            clean=fields.matching(r"(?!\.+$)[\w.@+-]+", "must be letters, digits and . @ + - _"),
            change=Change.REPLACE,
        ),
        "email": fields.text(
            "Its e-mail address, which no other account may have. It cannot change.",
            longest=254,
            clean=_email,
            read=lambda record: _as_stored(record["email"] or ""),
            change=Change.REFUSE,
        ),
        "password": fields.text(
            "Its first password; pass it in a hidden parameter. It cannot change.",
            clean=fields.verbatim,
            use=Use.LOCAL,
            quiet=True,
        ),
        "is_superuser": fields.boolean(
            "Whether it is an admin. It cannot change.", unset=False, change=Change.REFUSE
        ),
    }

    def vet_together(self, props: Properties) -> None:
        for name in ("email", "password"):
            if props.get("if_exists") == IfExists.FAIL and fields.left_out(props, name):
                raise InvalidProperty(name, "is needed to make an account")

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        return [user for user in super().live(directory) if user["username"] not in _SYSTEM]

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        """The API key's own account, which cannot delete itself."""
        return record["username"] == directory.maas.get("users", op="whoami")["username"]

    def keep(self, record: Record, relation: Relation) -> Record:
        self.ledger.put(email=record["email"])
        return super().keep(record, relation)

    def is_same(self, record: Record) -> bool:
        # A name can be used again, and an account has no number.
        return record["email"] == self.ledger.get("email")

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if values["username"] != record["username"]:
            return {Change.REPLACE: "username"}
        needed = super().changes_needed(record, values)
        stored = self.last_complete
        if stored["password"] and values.get("password", stored["password"]) != stored["password"]:
            needed[Change.REFUSE] = "password"
        return needed

    def make(self, directory: Directory, values: Values) -> Record:
        for name in ("email", "password"):
            if name not in values:
                raise InvalidProperty(name, f"is needed: MAAS has no user {values['username']!r}")
        # MAAS reports a duplicate as a passing conflict.
        if values["username"] in _SYSTEM:
            raise InvalidProperty("username", f"{values['username']} is one of MAAS's own accounts")
        for other in directory.listed("users"):
            if other["email"] == values["email"]:
                raise InvalidProperty("email", f"user {other['username']} has that address")
        extra = {"password": values["password"], "is_superuser": int(values.get("is_superuser", 0))}
        return directory.maas.post(self.ROUTE, self.form(values) | extra)
