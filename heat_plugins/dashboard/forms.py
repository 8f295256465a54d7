"""The forms of a create and a change."""

from typing import Any

from django import forms
from django.conf import settings

from heat_plugins.dashboard.drafts import Draft
from heat_plugins.dashboard.parameters import Parameter
from heat_plugins.dashboard.templatetags.fleets import exact
from heat_plugins.dashboard.uploads import Uploads

_CONTROL = {"class": "form-control"}


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    widget = _SeveralFiles

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, each, initial) for each in data or ()]


class UploadForm(forms.Form):
    template = forms.FileField(
        label="Template", required=False, help_text="Leave it out to keep the present one."
    )
    files = _FilesField(
        label="Files",
        required=False,
        allow_empty_file=True,
        help_text="Sheets, scripts and nested templates, under the names that the template uses.",
    )
    environment = forms.FileField(
        label="Environment", required=False, help_text="Its parameters fill in the next form."
    )

    def clean(self) -> None:
        data = self.cleaned_data
        given = [*filter(None, [data.get("template"), data.get("environment")])]
        given += data.get("files", ())
        # They come back in a field of the next form, where they take more room.
        most = (settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 2**26) // 2
        if sum(each.size for each in given) > most:
            raise forms.ValidationError(f"The files are larger than {most // 1024:,} KiB in all.")
        contents: dict[str, bytes] = {}
        for each in given:
            if contents.setdefault(each.name, content := each.read()) != content:
                raise forms.ValidationError(f"Two different files are named {each.name}.")
        names = (getattr(data.get(field), "name", None) for field in ("template", "environment"))
        self.uploads = Uploads(next(names), next(names), contents)


class CreateForm(UploadForm):
    field_order = ("name", "template")

    name = forms.RegexField(
        r"^[A-Za-z][A-Za-z0-9_.-]{0,254}\Z",
        label="Name",
        strip=True,
        widget=forms.TextInput(_CONTROL),
        error_messages={"invalid": "Use a letter, then up to 254 letters, digits, _ . or -"},
    )
    template = forms.FileField(label="Template", help_text="A Heat template, in YAML or JSON.")


class _Secret(forms.PasswordInput):
    """All go by the name "password", which Horizon's log of operations masks."""

    def __init__(self, position: int) -> None:
        super().__init__(_CONTROL | {"autocomplete": "new-password"})
        self._position = position

    def get_context(self, name: str, value: Any, attrs: Any) -> Any:
        return super().get_context("password", value, attrs)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return "".join(data.getlist("password")[self._position : self._position + 1])


class ParametersForm(forms.Form):
    def __init__(self, draft: Draft, data: Any = None) -> None:
        super().__init__(data)
        self._draft = draft
        self._parameters = {
            f"parameter_{each['name']}": Parameter(**each) for each in draft.parameters
        }
        secrets = [key for key, each in self._parameters.items() if each.hidden]
        for key, each in self._parameters.items():
            value = draft.values.get(each.name, each.initial)
            widget = _Secret(secrets.index(key)) if each.hidden else _widget(each, value)
            keeps = ""
            if each.hidden and value is not None:
                has_one = each.present is not None or each.name in draft.values
                keeps = f"Leave it empty {'to keep its value' if has_one else 'for its default'}."
            self.fields[key] = forms.CharField(
                label=each.label,
                help_text=f"{each.description} {keeps}".strip(),
                initial=None if each.hidden else value,
                required=value is None,
                strip=False,
                widget=widget,
            )
        self.fields["timeout"] = forms.IntegerField(
            label="Timeout in minutes",
            help_text="For the whole operation, with any wait at a canary. Heat's default is 60.",
            initial=draft.options.get("timeout_mins"),
            required=False,
            min_value=1,
            max_value=999_999,
            widget=forms.NumberInput(_CONTROL),
        )
        self.fields["rollback"] = forms.BooleanField(
            label="Roll back if it fails",
            initial=not draft.options.get("disable_rollback", True),
            required=False,
        )

    def fill_in_draft(self) -> None:
        data, draft = self.cleaned_data, self._draft
        for key, each in self._parameters.items():
            if data[key] or not each.hidden:
                # A browser sends every line's end as CRLF.
                draft.values[each.name] = data[key].replace("\r\n", "\n")
        draft.options = {"disable_rollback": not data["rollback"]}
        if data["timeout"]:
            draft.options["timeout_mins"] = data["timeout"]


class _Line(forms.TextInput):
    """A value that came back altered would be sent as a change."""

    def format_value(self, value: str | None) -> str | None:
        return value and exact(value)


class _Lines(forms.Textarea):
    format_value = _Line.format_value


class _Choice(forms.Select):
    def format_value(self, value: str | None) -> list[str]:
        return [exact(value or "")]


def _widget(parameter: Parameter, value: str | None) -> forms.Widget:
    if parameter.choices:
        # A list that lacked the present value would change it unasked.
        choices = (
            parameter.choices if value in parameter.choices else [value or "", *parameter.choices]
        )
        return _Choice(_CONTROL, [(each, each) for each in map(exact, choices)])
    if parameter.kind == "Json" or "\n" in (value or ""):
        return _Lines(_CONTROL | {"rows": 5})
    return _Line(_CONTROL)
