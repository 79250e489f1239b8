"""The tables that an analysis produces, and their folder under results/."""

from __future__ import annotations

import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Self

import pandas as pd

from manyarms.disk import replacing_folder, require_closed, require_writable, restore_folders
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

    def save(self, folder: Path) -> None:
        with replacing_folder(folder) as draft:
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
        table = self.table.to_html(index=False, float_format="{:.3f}".format)
        return f"<p>{escape(self.summary['verdict'])}</p>{table}"
