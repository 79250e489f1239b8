"""The desk's templates. Whatever is filled into them is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from manyarms.sessions.visits import person_of
from manyarms.tasks.display import shapes

_COLOURS = ("PAPER", "CARD", "LINE", "FAINT", "INK", "MUTED", "ACCENT", "GOOD", "BAD")
_TEMPLATES = Environment(
    loader=PackageLoader("manyarms.modeling.desk"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["person"] = person_of
_TEMPLATES.globals["colours"] = {name.lower(): getattr(shapes, name) for name in _COLOURS}


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
