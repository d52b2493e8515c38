"""Finds the Spark settings that a job's code spells out. None of it is run."""

from __future__ import annotations

import ast
from typing import Iterator

from sparkpack_executor import Record

SETTERS = ("config", "set", "setIfMissing", "setAll")


def constant(name: str, tree: ast.Module) -> ast.expr | None:
    """The value of a name that the file binds just once."""
    bindings = [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.arg) and node.arg == name)
    ]
    for node in ast.walk(tree) if len(bindings) == 1 else []:
        if isinstance(node, ast.Assign) and node.targets == bindings:
            return node.value
        if isinstance(node, ast.AnnAssign) and [node.target] == bindings:
            return node.value
    return None


def text_of(node: ast.AST | None, tree: ast.Module, depth: int = 8) -> str | None:
    """A string or a boolean that is made of literals and constants, or None."""
    separator, parts = "", None
    if isinstance(node, ast.Constant):
        return str(node.value) if isinstance(node.value, (str, bool)) else None
    if isinstance(node, ast.Name):
        parts = [constant(node.id, tree)]
    elif isinstance(node, ast.JoinedStr):
        parts = [part.value if isinstance(part, ast.FormattedValue) else part for part in node.values]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts = [node.left, node.right]
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "join" and len(node.args) == 1:
        items = constant(node.args[0].id, tree) if isinstance(node.args[0], ast.Name) else node.args[0]
        separator = text_of(getattr(node.func, "value", None), tree, 1) or ""
        parts = list(items.elts) if isinstance(items, (ast.List, ast.Tuple)) else None
    if parts is None or depth == 0:
        return None
    texts = [text_of(part, tree, depth - 1) for part in parts]
    return None if None in texts else separator.join(filter(None, texts))


def pairs_in(node: ast.AST) -> Iterator[tuple[ast.expr | None, ast.expr | None]]:
    if isinstance(node, ast.Dict):
        yield from zip(node.keys, node.values)
    elif isinstance(node, ast.Tuple) and len(node.elts) == 2:
        yield node.elts[0], node.elts[1]
    elif isinstance(node, ast.List):
        for item in node.elts:
            yield from pairs_in(item)


def settings_in(node: ast.AST, tree: ast.Module, label: str, sure: bool) -> list[Record]:
    """Those of one expression. A table that is not handed straight to Spark may be one of several: it is unsure."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in SETTERS:
        given = dict(zip(("key", "value"), node.args), **{each.arg: each.value for each in node.keywords if each.arg})
        pairs = [(given.get("key"), given.get("value")), *(pair for each in given.values() for pair in pairs_in(each))]
    elif isinstance(node, (ast.Dict, ast.Tuple)):
        pairs, sure = [pair for pair in pairs_in(node) if isinstance(pair[0], (ast.Constant, ast.JoinedStr))], False
    else:
        return []
    found = []
    for key_node, value_node in pairs:
        key = text_of(key_node, tree)
        value = text_of(value_node, tree) if key and key.startswith("spark.") else None
        if value and key_node:
            found.append({"key": key, "value": value, "file": label, "line": key_node.lineno, "sure": sure})
    return found
