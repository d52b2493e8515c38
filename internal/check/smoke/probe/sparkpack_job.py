"""Finds what a job imports, by reading its scripts and its own modules. None of it is run."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from typing import NamedTuple

from sparkpack_executor import Record, is_shipped, is_under

# What Spark's methods import on the job's behalf.
BOTH = ("pandas", "pyarrow")
IMPLIED = {
    "pandas_udf": BOTH,
    "applyInPandas": BOTH,
    "applyInPandasWithState": BOTH,
    "transformWithStateInPandas": BOTH,
    "mapInPandas": BOTH,
    "predict_batch_udf": BOTH,
    "pandas_api": (*BOTH, "pyspark.pandas"),
    "mapInArrow": ("pyarrow",),
    "applyInArrow": ("pyarrow",),
    "arrow_udf": ("pyarrow",),
    "toArrow": ("pyarrow",),
    "toPandas": ("pandas",),
}
# After one of these, the job may import what it has fetched for itself.
FETCHERS = {"addPyFile", "addArtifact", "addArtifacts", "install_pypi_package"}
CATCHES_IMPORT_ERROR = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


class Source(NamedTuple):
    label: str  # as the user knows the file
    package: str  # what its relative imports start from
    is_entry: bool


def name_of(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def names_in(node: ast.AST) -> set[str]:
    return {name_of(each) for each in ast.walk(node)}


def forgives(handler: ast.ExceptHandler) -> bool:
    """Whether the job goes on after an import that fails under this handler."""
    last = handler.body[-1]
    gives_up = isinstance(last, ast.Raise) or isinstance(last, ast.Expr) and "exit" in names_in(last)
    return not gives_up and (handler.type is None or bool(names_in(handler.type) & CATCHES_IMPORT_ERROR))


def is_main_guard(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq) and "__name__" in names_in(test)


def locate(module: str) -> ModuleSpec | None:
    """Finds a module without importing its parents."""
    spec, path = None, sys.path
    for part in module.split("."):
        spec = PathFinder.find_spec(part, path)
        if spec is None:
            return None
        path = list(spec.submodule_search_locations or [])
    return spec


def source_of(spec: ModuleSpec | None) -> bytes | None:
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    return bytes(spec.loader.get_data(spec.origin))  # type: ignore[union-attr]


class Job:
    """Code is sure to run when no condition guards it, and a function is when such code names it."""

    def __init__(self, plan: Record) -> None:
        self.plan = plan
        self.targets: list[Record] = []  # must load
        self.lazy: list[Record] = []  # in functions that may never be called
        self.errors: list[Record] = []
        self.read: set[str] = set()
        self.named: set[str] = set()
        self.waiting: list[tuple[str, list[ast.stmt], Source]] = []
        self.entries: list[bytes] = []

        for app in plan["apps"]:
            with open(app["path"], "rb") as file:
                self.entries.append(file.read())
            self.parse(self.entries[-1], Source(app["label"], "", True))
        while any(name in self.named for name, _, _ in self.waiting):
            waiting, self.waiting = self.waiting, []
            for name, body, source in waiting:
                if name in self.named:
                    self.block(body, source, True)
                else:
                    self.waiting.append((name, body, source))
        while self.waiting:
            self.block(*self.waiting.pop()[1:], False)

    def is_entry(self, module: str) -> bool:
        """Whether importing the module would run the job."""
        return source_of(locate(module)) in self.entries

    def parse(self, text: bytes, source: Source) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(text, source.label)
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", 0) or 0
            self.errors.append({"file": source.label, "line": line, "error": getattr(error, "msg", str(error))})
            return
        self.block(tree.body, source, True)
        if source.is_entry:  # a script is one job, so that whatever it says of Spark it means
            self.note_implied(tree, source)

    def block(self, body: list[ast.stmt], source: Source, sure: bool) -> None:
        for node in body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self.note_import(node, source, sure and not self.named & FETCHERS)
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                self.waiting.append((node.name, node.body, source))
                self.expressions([*node.decorator_list, node.args], source, sure)
            elif isinstance(node, ast.ClassDef):
                self.block(node.body, source, sure)
                self.waiting = [
                    (node.name if name in ("__init__", "__call__") else name, b, s) for name, b, s in self.waiting
                ]
            elif isinstance(node, ast.If):
                self.expressions([node.test], source, sure)
                if is_main_guard(node.test):
                    self.block(node.body if source.is_entry else node.orelse, source, sure)
                elif any(isinstance(each, ast.Return) for each in ast.walk(node)):
                    sure = False
            elif hasattr(node, "handlers"):
                guarded = any(forgives(handler) for handler in node.handlers)
                self.block(([] if guarded else node.body + node.orelse) + node.finalbody, source, sure)  # type: ignore[attr-defined]
            elif isinstance(node, (ast.With, ast.For, ast.While)):
                heads = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt)]
                self.expressions(heads, source, sure)
                if not any("suppress" in names_in(head) for head in heads):
                    self.block(node.body, source, sure)
            elif not hasattr(node, "cases"):
                self.expressions([node], source, sure)

    def expressions(self, nodes: list[ast.AST], source: Source, sure: bool) -> None:
        for node in nodes if sure else []:
            self.named |= names_in(node)
            self.note_implied(node, source)

    def note_implied(self, tree: ast.AST, source: Source) -> None:
        for node in ast.walk(tree):
            for module in IMPLIED.get(name_of(node), ()):
                self.add(
                    {
                        "module": module,
                        "file": source.label,
                        "line": getattr(node, "lineno", 0),
                        "because": name_of(node),
                    }
                )

    def note_import(self, node: ast.Import | ast.ImportFrom, source: Source, sure: bool) -> None:
        names = [alias.name for alias in node.names]
        wanted: list[tuple[str, list[str]]] = [(name, []) for name in names]
        if isinstance(node, ast.ImportFrom):
            try:
                wanted = [(resolve_name("." * node.level + (node.module or ""), source.package), names)]
            except (ImportError, ValueError) as error:
                if sure:
                    self.errors.append({"file": source.label, "line": node.lineno, "error": str(error)})
                return
        for module, members in wanted:
            target = {"module": module, "names": members, "file": source.label, "line": node.lineno}
            if not sure:
                self.lazy.append(target)
                continue
            parts = module.split(".")
            parents = [".".join(parts[: i + 1]) for i in range(len(parts))]
            # Followed first, so that a failure is reported at the line that is to blame.
            for each in parents + [f"{module}.{member}" for member in members]:
                self.follow(each)
            self.add(target)

    def add(self, target: Record) -> None:
        if not any(
            (t["module"], t.get("names") or []) == (target["module"], target.get("names") or []) for t in self.targets
        ):
            self.targets.append(target)

    def follow(self, module: str) -> None:
        if module in self.read or module.split(".")[0] in self.plan["published"]:
            return
        self.read.add(module)
        spec = locate(module)
        text = source_of(spec) if spec is not None and self.is_own(spec.origin or "") else None
        if spec is not None and text is not None:
            is_package = os.path.basename(spec.origin or "") == "__init__.py"
            label = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            self.parse(text, Source(label, module if is_package else module.rpartition(".")[0], False))

    def is_own(self, path: str) -> bool:
        in_environment = self.plan["environment"] and "/site-packages/" in path and is_under(path, sys.prefix)
        return bool(in_environment) or is_shipped(path, dict(self.plan, environment=""))

    def missing_lazy(self) -> list[Record]:
        def exists(name: str) -> bool:
            return name in sys.builtin_module_names or name in sys.modules or locate(name) is not None

        return [target for target in self.lazy if not exists(target["module"].split(".")[0])]
