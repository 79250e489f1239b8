"""Writing a study's data in the formats that others ask for. None holds bank details."""

from pathlib import Path

from manyarms.disk import filling
from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.data.exports.bids import bids_files
from manyarms.modeling.data.exports.formats import hbayesdm_files, psych_ds_files, tidy_files
from manyarms.modeling.data.loading import load
from manyarms.table_files import name_key

FORMATS = {
    "csv": tidy_files,
    "bids": bids_files,
    "psych-ds": psych_ds_files,
    "hbayesdm": hbayesdm_files,
}


def export(source: Source, format: str, to: Path | str) -> Path:
    """Write the data to a new folder in a format for sharing, and return the folder.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.
        format: "csv", "bids", "psych-ds" or "hbayesdm".
        to: The folder to make. It must be new or empty.

    >>> manyarms.export("my-study", "bids", to="my-study-bids")
    """
    writers = {name_key(name): writer for name, writer in FORMATS.items()}
    if name_key(format) not in writers:
        raise unknown("format", format, FORMATS)
    folder = Path(to)
    data = load(source)
    if data.folder and folder.resolve().is_relative_to((data.folder / "data").resolve()):
        raise ManyarmsError(f"{folder} is among the study's collected data. Export elsewhere.")
    if not (data.tasks or any(map(len, data.steps.values()))):
        raise ManyarmsError(
            "There are no paid rounds to export yet. Collect some with `manyarms run`."
        )
    with filling(folder) as draft:
        for name, text in writers[name_key(format)](data).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text.encode())
    return folder
