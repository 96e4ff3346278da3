"""What MkDocs does to the pages beyond Markdown: it lists the public names, and typesets the formulas."""

import html
import inspect
import re
from types import ModuleType

from latex2mathml.converter import convert

import modalopt

REFERENCE_MARK = "<!-- The site puts the generated reference here. -->"
PUBLIC_MODULES = ("datasets", "plots", "bench")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\s*\\[(\[](.*?)\\[)\]]\s*</\1>', re.DOTALL)


def on_page_markdown(markdown: str, **_: object) -> str:
    """Give every public name an entry, so that the reference cannot leave one out."""
    if REFERENCE_MARK not in markdown:
        return markdown
    names = [name for name in modalopt.__all__ if name not in PUBLIC_MODULES]
    sections = [
        "## Classes",
        *(_entry(modalopt, name) for name in names if name[0].isupper()),
        "## Functions",
        *(_entry(modalopt, name) for name in names if name[0].islower()),
    ]
    for module_name in PUBLIC_MODULES:
        module = getattr(modalopt, module_name)
        sections.append(f"## mo.{module_name}")
        sections.extend(_entry(module, name) for name in _public_names(module))
    return markdown.replace(REFERENCE_MARK, "\n\n".join(sections))


def _public_names(module: ModuleType) -> list[str]:
    """The module's `__all__` or, if it has none, the public functions that it defines."""
    functions = inspect.getmembers(module, inspect.isfunction)
    own = [name for name, function in functions if inspect.getmodule(function) is module]
    return getattr(module, "__all__", [name for name in own if not name.startswith("_")])


def _entry(module: ModuleType, name: str) -> str:
    """The instruction that makes mkdocstrings document a name, from the module that defines it."""
    return f"::: {getattr(module, name).__module__}.{name}"


def on_page_content(content: str, **_: object) -> str:
    """Turn LaTeX into MathML, which browsers draw with no script and no network."""
    return FORMULA.sub(_mathml, content)


def _mathml(formula: re.Match[str]) -> str:
    tag, latex = formula.groups()
    return convert(html.unescape(latex), display="block" if tag == "div" else "inline")
