"""Write a report: one HTML page that needs nothing else, and each figure and table as files."""

import re
from base64 import b64encode
from collections.abc import Iterator
from datetime import date
from io import BytesIO
from pathlib import Path

from rich.console import Console
from rich.progress import track

from manyarms.disk import require_writable
from manyarms.modeling.markup import templates_of
from manyarms.modeling.report.content import Plot, Section, Table
from manyarms.modeling.report.latex import as_latex
from manyarms.modeling.report.wording import headings, numeric_columns, rows
from manyarms.modeling.results import replace_outputs
from manyarms.table_files import table_bytes

DPI = 200
MAX_PAGE_ROWS = 1000
_WORDED = ("parameter", "settings")
"""Columns whose cells may wrap."""
_FOLDERS = {"figures": ("png", "pdf"), "tables": ("csv", "tex")}


def _images(plot: Plot) -> dict[str, bytes]:
    plot.figure.set_dpi(DPI)
    # Lay out once; otherwise each save draws the figure twice.
    if engine := plot.figure.get_layout_engine():
        engine.execute(plot.figure)
    plot.figure.set_layout_engine(None)
    images = {suffix: BytesIO() for suffix in _FOLDERS["figures"]}
    for suffix, image in images.items():
        plot.figure.savefig(image, format=suffix, dpi=DPI)
    return {suffix: image.getvalue() for suffix, image in images.items()}


def _grid(table: Table) -> dict[str, list]:
    return {
        "headings": headings(table),
        "numeric": numeric_columns(table),
        "worded": [place for place, name in enumerate(table.frame) if name in _WORDED],
        "rows": rows(table, MAX_PAGE_ROWS),
    }


def write_report(
    sections: list[Section], folder: Path, *, title: str, subtitle: str, simulated: bool
) -> Path:
    figures, tables = (folder / "report" / name for name in _FOLDERS)
    folder.parent.mkdir(parents=True, exist_ok=True)
    require_writable(folder)
    blocks = [block for section in sections for block in section.blocks]
    console, images, files = Console(stderr=True), {}, dict[Path, bytes]()
    for block in track(
        blocks, "Drawing", console=console, transient=True, disable=not console.is_terminal
    ):
        if isinstance(block, Plot):
            drawn = _images(block)
            files |= {figures / f"{block.name}.{kind}": image for kind, image in drawn.items()}
            images[block.name] = b64encode(drawn["png"]).decode()
        elif isinstance(block, Table):
            files[tables / f"{block.name}.csv"] = table_bytes(block.frame)
            files[tables / f"{block.name}.tex"] = as_latex(block).encode()

    environment = templates_of("manyarms.modeling.report")
    html = environment.get_template("report.html").render(
        title=title,
        subtitle=subtitle,
        simulated=simulated,
        today=date.today().isoformat(),
        sections=[section for section in sections if section.blocks],
        images=images,
        grid=_grid,
    )
    page = folder / "report.html"
    replace_outputs(folder, "report", files | {page: html.encode()}, _files_named_in(page))
    return page


def _files_named_in(page: Path) -> Iterator[Path]:
    """The figures and tables of an earlier report."""
    html = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    for kind, name in re.findall(r' id="(figure|table)-([^"/\\]+)"', html):
        for suffix in _FOLDERS[f"{kind}s"]:
            yield page.parent / "report" / f"{kind}s" / f"{name}.{suffix}"
