"""Keys: settings as plain JSON, and the hash of them that names a record."""

import dataclasses
import dis
import hashlib
import inspect
import json
import re
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType
from typing import Any

from .errors import Problem

PROTOCOL = 1  # raise it when the same settings give other numbers on purpose


def key(settings: object) -> str:
    """Settings at their defaults are left out, so a new setting orphans no record."""
    text = json.dumps([PROTOCOL, describe(settings, defaults=False)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def describe(value: Any, defaults: bool = True, within: tuple[object, ...] = ()) -> Any:
    """`value` as JSON. Dataclass fields with compare=False are labels, and are skipped."""

    def part(each: object) -> Any:
        return describe(each, defaults, (*within, value))

    def chosen(pairs: dict[str, tuple[object, object]]) -> dict[str, Any]:
        return {
            name: part(given)
            for name, (given, default) in pairs.items()
            if defaults or default is dataclasses.MISSING or part(given) != part(default)
        }

    if any(value is outer for outer in within):
        return "itself"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [part(each) for each in value]
    if isinstance(value, dict):
        return {str(name): part(each) for name, each in value.items()}
    if hasattr(value, "cache_clear"):  # functools.cache changes no answer
        return part(value.__wrapped__)
    if inspect.ismodule(value):
        return value.__name__ if _is_library(value.__name__) else inspect.getsource(value)
    if isinstance(value, partial) or inspect.isroutine(value) or inspect.isclass(value):
        bound = value if isinstance(value, partial) else partial(value)
        found = {"@": _identity(bound.func, part)} | ({"*": part(bound.args)} if bound.args else {})
        return found | chosen(_arguments(bound))
    if dataclasses.is_dataclass(value):
        fields = [each for each in dataclasses.fields(value) if each.compare]
        pairs = {each.name: (getattr(value, each.name), each.default) for each in fields}
        return {"@": _identity(type(value), part)} | chosen(pairs)
    if hasattr(value, "tolist"):  # arrays and tensors
        return part(value.tolist())
    raise Problem(
        f"A run's settings reach a {type(value).__name__}, which cannot be part of a record's key. "
        "Use numbers, text, tuples, arrays, functions and frozen dataclasses."
    )


def _arguments(bound: partial[Any]) -> dict[str, tuple[object, object]]:
    """The given and the default value of each argument that has either."""
    defaults = {}
    if inspect.isfunction(bound.func):
        signature = inspect.signature(bound.func)
        defaults = {
            n: p.default for n, p in signature.parameters.items() if p.default is not p.empty
        }
        try:
            signature.bind_partial(*bound.args, **bound.keywords)
        except TypeError as error:
            raise Problem(f"{bound.func.__name__}() {error}.") from None
    given = defaults | bound.keywords
    return {name: (given[name], defaults.get(name, dataclasses.MISSING)) for name in given}


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    known = package == "ci_lib" or package in sys.stdlib_module_names
    return package != "__main__" and (known or bool(re.search("(site|dist)-packages", file)))


def _identity(code: Any, part: Callable[[object], Any]) -> Any:
    """Our code and libraries' go by name. A reader's goes by its source and all that it uses."""
    package = (code.__module__ or "builtins").partition(".")[0]
    if _is_library(package):
        return code.__qualname__ if package == "ci_lib" else f"{package}.{code.__qualname__}"
    if inspect.isclass(code):
        # A notebook keeps the source of methods, but not of the class statement around them.
        members = {
            name: member.fget if isinstance(member, property) else getattr(code, name)
            for name, member in vars(code).items()
            if not name.startswith("__")
            or (name in ("__init__", "__call__") and not dataclasses.is_dataclass(code))
            or name in ("__call__", "__post_init__")
        }
        return {"name": code.__qualname__, "bases": part(code.__bases__), "members": part(members)}
    try:
        source = inspect.getsource(code)
    except OSError:
        raise Problem(
            f"Define {code.__name__} in a file or a notebook: it has no source."
        ) from None
    used = {name: code.__globals__[name] for name in _names(code.__code__) & set(code.__globals__)}
    used |= inspect.getclosurevars(code).nonlocals
    used["its defaults"] = code.__defaults__, code.__kwdefaults__
    return {"name": code.__qualname__, "source": source, "uses": part(used)}


def _names(code: CodeType) -> set[str]:
    """The global names that a function, or any function inside it, reads."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    read = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return read.union(*inner)
