"""HTML and XML elements. A plain string is always text; only `tag` makes markup."""

from collections.abc import Iterable
from html import escape

from alticheck_reports.text import printable, printable_lines


class Markup(str):
    __slots__ = ()


Content = str | Iterable["Content"] | None


def tag(element: str, /, *children: Content, **attributes: object) -> Markup:
    """`data_id` becomes `data-id` and `class_` becomes `class`; an attribute that is None is left out."""
    opening = element
    for name, value in attributes.items():
        if value is not None:
            opening += f' {name.rstrip("_").replace("_", "-")}="{escape(printable(str(value)))}"'
    return Markup(f"<{opening}>{_render(children)}</{element}>" if children else f"<{opening}/>")


def _render(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return escape("\n".join(printable_lines(content)) if "\n" in content else printable(content), quote=False)
    return "".join(map(_render, content or ()))
