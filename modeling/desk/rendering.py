"""The desk's templates. Whatever is filled into them is escaped."""

from manyarms.modeling.markup import templates_of
from manyarms.sessions.visits import person_of
from manyarms.tasks.display import shapes

_COLOURS = ("PAPER", "CARD", "LINE", "FAINT", "INK", "MUTED", "ACCENT", "GOOD", "BAD")
_TEMPLATES = templates_of("manyarms.modeling.desk")
_TEMPLATES.filters["person"] = person_of
_TEMPLATES.globals["colours"] = {name.lower(): getattr(shapes, name) for name in _COLOURS}


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
