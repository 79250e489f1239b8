"""A digest of a model, so that a fit made by other code is not taken for a current one."""

import ast
import inspect
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path

from manyarms.modeling.models.family import Family
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.traces import trace


def without_prose(source: str | bytes) -> str:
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
        without_prose(inspect.getsource(sys.modules[x.__module__])) for x in (Hierarchy, Priors)
    ]


def code_digest(family: Family) -> str:
    """Covers the model's arithmetic, with its constants, and the hierarchy and its priors."""
    parts = (family.effects, family.shared, dict(family.dimensions), trace(family).digest)
    return sha256(repr((parts, _hierarchy())).encode()).hexdigest()


def file_digest(path: Path | str | None) -> str | None:
    """Of a model's file, which is read and not run. None if there is no such file."""
    try:
        return sha256(without_prose(Path(path or "").read_bytes()).encode()).hexdigest()
    except OSError:
        return None
    except (SyntaxError, ValueError):
        return ""
