"""Taking out of an export the answers that say who gave them."""

import re
from collections import defaultdict

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.identifiers import gives_away
from manyarms.sessions.desk.attendance import read_attendance
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import person_of
from manyarms.sessions.web.places import read_places

_LARGEST_YEAR = 9999
"""A question with a lower limit asks for an age or a year, which equals an ID only by chance."""


def _recruiting_ids(study: Study, online: bool) -> dict[str, set[str]]:
    """By participant, in the lab and online."""
    known = [(person_of(each.code), each.recruiting_id) for each in read_attendance(study)]
    if online:
        known += [(code, place.recruiting_id) for code, place in read_places(study).items()]
    ids = defaultdict[str, set[str]](set)
    for code, recruiting_id in known:
        if code and recruiting_id:
            ids[code].add(recruiting_id)
    return ids


def _open_questions(study: Study) -> set[str]:
    forms = [form for version in study.versions for form in version.materials.forms.values()]
    return {
        query.id
        for form in forms
        for query in form.questions
        if not query.options and (not query.range or query.range[1] > _LARGEST_YEAR)
    }


def _quotes(answer: object, recruiting_id: str) -> bool:
    # A column of numbers has lost its leading noughts.
    if recruiting_id.isdecimal():
        whole = rf"(?<!\d)0*{recruiting_id.lstrip('0') or 0}(?!\d)"
    else:
        whole = rf"(?<!\w){re.escape(recruiting_id)}(?!\w)"
    return bool(re.search(whole, str(answer), re.IGNORECASE))


def masked(data: Dataset, people: pd.DataFrame) -> pd.DataFrame:
    """An account or a Prolific ID is known by its form. A Sona number must be looked up."""
    ids, questions = dict[str, set[str]](), set[str]()
    if data.folder and data.protocol and not data.protocol.imported:
        study = Study.open(data.folder)
        if ids := _recruiting_ids(study, online="online" in people):
            questions = _open_questions(study)
    people = people.copy()
    for name, column in list(people.items()):
        if column.dtype.kind not in "iuf":
            column = column.mask(column.map(lambda cell: gives_away(str(cell))).astype(bool))
        if name in questions or re.sub(r"_session\d+$", "", name) in questions:
            own = [any(_quotes(x, i) for i in ids.get(code, ())) for code, x in column.items()]
            column = column.mask(own)
        people[name] = column
    return people
