import pytest

import manyarms
from tests.sessions.conftest import fresh, lab, made, payers_pc  # noqa: F401


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def imported(tmp_path):
    """Imports the files to a new folder, and loads that."""

    def imported(*files, **options):
        folder = tmp_path / f"imported{len(list(tmp_path.iterdir()))}"
        manyarms.import_files(files, to=folder, **options)
        return manyarms.load(folder)

    return imported
