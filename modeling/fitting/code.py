"""A digest of a model's source, so that a fit made by other code is not taken for a current one."""

import ast
import inspect
import sys
from functools import cache
from hashlib import sha256

from manyarms.modeling.models.family import Family
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors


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
def _code_of(module: str) -> str:
    try:
        return without_prose(inspect.getsource(sys.modules[module]))
    except (OSError, TypeError):  # typed into an interpreter
        return ""


def code_digest(family: Family) -> str:
    """Covers the family's variant, its source, and that of the hierarchy and its priors."""
    families = [cls for cls in type(family).__mro__ if issubclass(cls, Family)]
    sources = [_code_of(cls.__module__) for cls in (*families, Hierarchy, Priors)]
    return sha256(repr((family, sources)).encode()).hexdigest()
