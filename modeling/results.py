"""The tables that an analysis produces, and their folder under results/."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any, Self

import pandas as pd

from manyarms.disk import (
    delete,
    replace_file,
    replacing,
    replacing_folder,
    require_closed,
    require_writable,
    restore_folders,
    visible,
)
from manyarms.errors import ManyarmsError
from manyarms.table_files import table_bytes

RECORD = "record.json"


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table as JSON-ready rows, with null for a missing number."""
    return json.loads(table.to_json(orient="records", double_precision=15))


def require_savable(study: Path | None, name: str) -> None:
    """Find out before a long analysis, not after it, that results/NAME could not be saved."""
    if study is not None:
        folder = study / "results" / name
        require_writable(study / "results")
        require_writable(folder.parent)
        restore_folders(folder.parent)
        require_closed(folder)


def replace_outputs(
    folder: Path, command: str, files: Mapping[Path, bytes], unlisted: Iterable[Path] = ()
) -> None:
    """Write a command's files under `folder`, and delete those that only its last run wrote.

    A file that it never wrote, or that has been edited since, is the user's and stays. `unlisted`
    are its files from a release that kept no list.
    """
    require_writable(folder)
    listing = folder / f".{command}.json"
    try:
        written = dict(json.loads(listing.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        earlier = set(unlisted)
    else:
        earlier = {
            path
            for name, digest in written.items()
            if ".." not in name
            and (path := folder / name).is_relative_to(folder)
            and path.is_file()
            and sha256(path.read_bytes()).hexdigest() == digest
        }
    outdated = earlier - set(files)
    require_closed(*outdated)
    with replacing(durable=False) as write:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, content)
    delete(*outdated)
    digests = {p.relative_to(folder).as_posix(): sha256(x).hexdigest() for p, x in files.items()}
    replace_file(listing, json.dumps(digests).encode(), durable=False)


@dataclass(eq=False, repr=False)
class Results:
    """What `compare`, `contrast`, `profiles`, `recover` and `power` return.

    Attributes:
        table: The main result.
        tables: Every table, by name.
        summary: The settings, and the verdict.

    >>> manyarms.compare("my-study").table
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self.tables.values()))

    @property
    def file_names(self) -> list[str]:
        return [RECORD, *(f"{name}.csv" for name in self.tables)]

    def save(self, folder: Path | str) -> None:
        """Write the tables, in place of any result that the folder holds. Other files stay.

        Args:
            folder: Where they go.

        >>> manyarms.compare(choices).save("comparison")
        """
        folder = Path(folder)
        try:
            replaced = self.file_names + Results.open(folder).file_names
        except ManyarmsError:
            replaced = self.file_names
        with replacing_folder(folder.resolve()) as draft:
            if visible(folder):
                shutil.copytree(folder, draft, symlinks=True, dirs_exist_ok=True)
                delete(*(draft / name for name in replaced))
            self._write(draft)

    def save_in(self, study: Path | None, name: str) -> Self:
        if study is not None:
            self.save(study / "results" / name)
        return self

    def _write(self, folder: Path) -> None:
        # A CSV travels without its summary, so each says whether its fit can be relied on.
        verdict = {key: self.summary[key] for key in ["converged"] if key in self.summary}
        for name, table in self.tables.items():
            (folder / f"{name}.csv").write_bytes(table_bytes(table.assign(**verdict)))
        tables = {name: table.to_dict("list") for name, table in self.tables.items()}
        record = json.dumps({"summary": self.summary, "tables": tables})
        (folder / RECORD).write_text(record, encoding="utf-8")

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """Read a saved result.

        Args:
            folder: Its folder, under the study's results/.

        >>> manyarms.Results.open("my-study/results/power").table
        """
        try:
            record = json.loads(Path(folder, RECORD).read_text(encoding="utf-8"))
            tables = {name: pd.DataFrame(columns) for name, columns in record["tables"].items()}
            return cls(record["summary"], tables)
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            raise ManyarmsError(
                f"{folder} is not a saved result, or is damaged. Check the path, or delete the "
                "folder and run its command again."
            ) from None

    def __repr__(self) -> str:
        return f"{self.summary['verdict']}\n{self.table.to_string(index=False, max_rows=20)}"

    def _repr_html_(self) -> str:
        def shown(table: pd.DataFrame, rows: int | None) -> str:
            return table.to_html(index=False, float_format="%.3f", na_rep="–", max_rows=rows)

        folded = "".join(
            f"<details><summary>{escape(name)}</summary>{shown(table, 20)}</details>"
            for name, table in list(self.tables.items())[1:]
        )
        return f"<p>{escape(self.summary['verdict'])}</p>{shown(self.table, None)}{folded}"
