"""A digest of a model, so that a fit made by other code is not taken for a current one."""

import ast
import inspect
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path

from manyarms.modeling.models.family import Family
from manyarms.modeling.models.guide import Guide
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.traces import trace


def without_prose(source: str) -> str:
    """The code alone: comments, docstrings and layout do not change a model."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                line
                for line in body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    # Python 3.11 and 3.12 choose different quotation marks inside f-strings.
    return ast.unparse(tree).replace('"', "'")


@cache
def _hierarchy() -> list[str]:
    return [
        without_prose(inspect.getsource(sys.modules[x.__module__]))
        for x in (Hierarchy, Guide, Priors)
    ]


def code_digest(family: Family) -> str:
    """Covers the model's arithmetic, with its constants, and the hierarchy and its priors."""
    parts = (family.effects, family.shared, dict(family.dimensions), trace(family).digest)
    return sha256(repr((parts, _hierarchy())).encode()).hexdigest()


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, use)}


def definition_digest(path: str, name: str) -> str | None:
    """Of a class and of all that it uses in its file, which is read and not run.

    So the rest of an analysis script may change. None if the file has gone.
    """
    try:
        lines = ast.parse(Path(path).read_bytes()).body
    except OSError:
        return None
    except (SyntaxError, ValueError):
        return ""
    wanted, used = {name}, list[ast.stmt]()
    defined = [{x.name} if hasattr(x, "name") else _names(x, ast.Store) for x in lines]
    while used != (found := [x for x, own in zip(lines, defined, strict=True) if own & wanted]):
        used = found
        wanted.update(*(_names(x, ast.Load) - _names(x, ast.Store) for x in used))
    return sha256(without_prose("\n".join(map(ast.unparse, used))).encode()).hexdigest()


def source_of(family: type[Family]) -> dict[str, str | None] | None:
    """Where a researcher's model is written, unless that is a notebook."""
    if not (file := getattr(sys.modules.get(family.__module__), "__file__", None)):
        return None
    path, name = str(Path(file).resolve()), family.__qualname__.partition(".")[0]
    return {"path": path, "name": name, "code": definition_digest(path, name)}
