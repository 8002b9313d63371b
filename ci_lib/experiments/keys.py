"""Keys: settings as plain JSON, and the hash of them that names a record."""

import dataclasses
import dis
import hashlib
import importlib
import inspect
import io
import json
import re
import sys
import tokenize
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

import torch

from ..errors import Problem

PROTOCOL = 1  # raise it when the same settings give other numbers on purpose


def key(settings: object) -> str:
    """Settings at their defaults are left out, so a new setting orphans no record."""
    text = json.dumps([PROTOCOL, essence(describe(settings, defaults=False))], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def matcher(settings: object) -> Callable[[Any], bool]:
    """Tests whether stored settings are these, but for any at their defaults that are newer."""

    def within(part: Any, whole: Any) -> bool:
        if isinstance(part, dict) and isinstance(whole, dict):
            return all(name in whole and within(part[name], whole[name]) for name in part)
        if isinstance(part, list) and isinstance(whole, list):
            return len(part) == len(whole) and all(map(within, part, whole))
        return bool(part == whole)

    least, most = essence([describe(settings, False), describe(settings)])
    return lambda stored: within(least, bare := essence(stored)) and within(bare, most)


def is_readers(described: Any) -> bool:
    """Whether described settings hold code that is neither ours nor a library's."""
    return '"source":' in json.dumps(described)


def essence(described: Any) -> Any:
    """Without what changes no answer: remarks in code, and how one Python compiles a lambda."""
    if isinstance(described, list):
        return list(map(essence, described))
    if not isinstance(described, dict):
        return described
    if described.keys() >= {"name", "source", "uses"}:
        described = described | {"source": without_remarks(described["source"])}
        if "columns" in described:  # where it ends tells it from others on its line
            described["columns"] = max(end or 0 for _, end in described["columns"])
    return {name: essence(each) for name, each in described.items()}


@cache
def without_remarks(source: str) -> str:
    """Code less its comments, docstrings and blank lines."""
    lines, code = source.split("\n"), []
    with suppress(tokenize.TokenError):  # a lambda's line may end within brackets
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            row, column = token.start
            if token.type == tokenize.COMMENT:
                lines[row - 1] = lines[row - 1][:column].rstrip()
            elif token.type != tokenize.NL:
                code.append(token)
    for before, token, after in zip(code, code[1:], code[2:], strict=False):
        alone = (
            before.type in (tokenize.NEWLINE, tokenize.INDENT) and after.type == tokenize.NEWLINE
        )
        if token.type == tokenize.STRING and alone:
            for row in range(token.start[0] - 1, token.end[0]):
                lines[row] = ""
    return "".join(f"{line}\n" for line in lines if line.strip())


def describe(value: Any, defaults: bool = True, within: tuple[object, ...] = ()) -> Any:
    """`value` as JSON. Dataclass fields with compare=False are labels, and are skipped."""

    def part(each: object) -> Any:
        return describe(each, defaults, (*within, value))

    def chosen(pairs: dict[str, tuple[object, object]]) -> dict[str, Any]:
        found = {}
        for name, (given, default) in pairs.items():
            if defaults or default is dataclasses.MISSING:
                found[name] = part(given)
            elif given is not default and (described := part(given)) != part(default):
                found[name] = described
        return found

    if any(value is outer for outer in within):
        return "itself"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [part(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(part, value), key=repr)
    if isinstance(value, PurePath | torch.device | torch.dtype):
        return str(value)
    if isinstance(value, dict):
        return {str(name): part(each) for name, each in value.items()}
    if hasattr(value, "cache_clear"):  # functools.cache changes no answer
        return part(value.__wrapped__)
    if inspect.ismodule(value):
        return value.__name__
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
    owners = [each.__name__ for each in within if inspect.isroutine(each) or inspect.isclass(each)]
    raise Problem(
        f"{owners[-1] if owners else 'A setting'} uses a value of type {type(value).__name__}, "
        "which cannot be part of a key. Use numbers, text, lists, arrays, functions or dataclasses."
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
            if not name.startswith(("__", "_abc_", "_is_protocol"))
            or (name == "__init__" and not dataclasses.is_dataclass(code))
            or name in ("__call__", "__post_init__")
        }
        return {"name": code.__qualname__, "bases": part(code.__bases__), "members": part(members)}
    if inspect.ismethod(code):
        return {"method": part(code.__func__), "of": part(code.__self__)}
    try:
        source = inspect.getsource(code)
    except OSError:
        raise Problem(
            f"Define {code.__name__} in a file or a notebook: it has no source."
        ) from None
    found = {"name": code.__qualname__, "source": source, "uses": part(_used_by(code))}
    if code.__name__ == "<lambda>":  # its source is the whole line, which others may share
        found["columns"] = [list(position[2:]) for position in code.__code__.co_positions()]
    return found


def _used_by(function: FunctionType) -> dict[str, object]:
    """Its defaults, and what it reads from outside, down to attributes of a reader's modules."""
    steps = _instructions(function.__code__)
    names = {step.argval for step in steps if isinstance(step.argval, str)}
    used = dict(inspect.getclosurevars(function).nonlocals)
    for step in steps:
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
            used[step.argval] = function.__globals__[step.argval]
        elif step.opname == "IMPORT_NAME":
            used[step.argval] = importlib.import_module(step.argval)

    def opened(value: object, depth: int = 3) -> object:
        if not (depth and inspect.ismodule(value)) or _is_library(value.__name__):
            return value
        return {
            name: opened(each, depth - 1) for name, each in vars(value).items() if name in names
        }

    defaults = function.__defaults__, function.__kwdefaults__
    return {name: opened(value) for name, value in used.items()} | {"its defaults": defaults}


@cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*dis.get_instructions(code), *(step for each in inner for step in _instructions(each))]
