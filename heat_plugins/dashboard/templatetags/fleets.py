"""Text that must reach the page character for character."""

import html

from django import template
from django.utils.safestring import mark_safe

register = template.Library()


@register.filter
def exact(text: object) -> str:
    """Horizon's own escaping turns "{$" into "{%", which a page that AngularJS skips can spare."""
    return mark_safe(html.escape(str(text)))
