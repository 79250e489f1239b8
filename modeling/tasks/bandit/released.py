"""A study that release 0.1.0 imported. Its protocol does not say what was known of the arms, and
its audit does."""

import re

from manyarms.modeling.data.importing import AUDIT_FILE
from manyarms.modeling.tasks.bandit.arms import are_counted, in_order
from manyarms.sessions.study.folder import Study
from manyarms.table_files import read_table


def facts_in_audit(study: Study) -> tuple[bool, bool]:
    """Whether the arms were ranked, and whether the files were in the published layout."""
    path = study.folder / AUDIT_FILE
    text = "\n".join(read_table(path, ["message"])["message"]) if path.exists() else ""
    published = bool(re.search("(?=.*picks as arm).*results as reward", text, re.IGNORECASE))
    # Only --arms put numbers or letters out of their order. Words were sorted by what they paid.
    listed = re.search(r"The choices (.*) became arms", text)
    labels = listed[1].split(", ") if listed else []
    reordered = are_counted(labels) and labels != in_order(labels)
    return (published or reordered) and "Hit rates take" not in text, published
