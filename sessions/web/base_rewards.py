"""Which show-up fees Prolific pays: one base reward for each of its studies that someone takes."""

from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.places import editing, read_places
from manyarms.sessions.web.settings import PROLIFIC


def note_study(study: Study, person: str, session: str, study_id: str) -> None:
    """A later study takes the session over, since its submission is the one that they complete."""
    with editing(study) as places:
        if study_id not in (studies := places[person].studies).values():
            studies[session] = study_id


def with_base_reward(study: Study) -> set[str]:
    """The codes of the sessions whose fee Prolific pays. A first one always has a study."""
    places = read_places(study).items()
    return {
        code
        for person, place in places
        if place.service == PROLIFIC
        for code in (person, *place.studies)
    }
