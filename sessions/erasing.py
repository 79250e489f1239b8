"""Erasing a participant who withdraws."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from sessions.bank import purge
from sessions.copying import CONFLICTS
from sessions.disk import replace_file, replace_table, visible
from sessions.recorder import holding
from sessions.roster import CODE
from sessions.status import STATUS
from sessions.study import ERASED, Study
from tasks.errors import ManyarmsError
from tasks.tables import read_table


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _remove_traces(study: Study, code: str) -> None:
    folders = [study.data / code, study.folder / CONFLICTS / code]
    if any(folder.exists() for folder in folders):
        with holding(study, code):
            _delete([*visible(study.results), *folders])
    if (path := study.folder / "participants.csv").exists():  # the researcher's own columns
        table = read_table(path, required=("participant",))
        if (theirs := table["participant"].str.upper() == code.upper()).any():
            replace_table(table[~theirs], path)
    purge(study, code)
    _delete(p for p in visible(study.folder / STATUS) if f'"{code}"'.encode() in p.read_bytes())


def erase_codes(study: Study, codes: set[str]) -> None:
    """The list of erased codes stops another copy from bringing the data back."""
    if codes - study.erased:
        # Any result may hold the participant, and all of them can be made again.
        _delete(visible(study.results))
        listed = "".join(f"{code}\n" for code in sorted(study.erased | codes))
        replace_file(study.folder / ERASED, listed.encode())
    for code in filter(CODE.fullmatch, codes):
        _remove_traces(study, code)


def erase(study: Study | Path | str, code: str, copies: Iterable[Path | str] = ()) -> None:
    """Erase a participant here and in `copies`. Connected cubicles follow when they next copy.

    >>> manyarms.erase("my-study", "KDW472", copies=["E:/cubicle3"])
    """
    studies = [Study.open(folder) for folder in (study, *copies)]
    if studies[0].protocol.imported:
        raise ManyarmsError(
            f"{studies[0].folder} was imported. Take {code} out of the source files, delete the "
            "folder, and import again."
        )
    code = studies[0].code(code)
    for copy in studies[1:]:
        studies[0].require_same(copy)
    if (cubicle := studies[0].cubicle) and cubicle.shared:
        studies.append(Study.open(cubicle.shared))
    for each in studies:
        erase_codes(each, {code})
