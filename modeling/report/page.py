"""Write a report: one HTML page that needs nothing else, and each figure and table as files."""

from base64 import b64encode
from datetime import date
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Console
from rich.progress import track

from modeling.report.content import Plot, Section, Table
from modeling.report.latex import as_latex
from modeling.report.wording import headings, numeric_columns, rows
from tasks.tables import write_table

DPI = 200
MAX_PAGE_ROWS = 1000
_FOLDERS = {"figures": ("png", "pdf"), "tables": ("csv", "tex")}


def _save_plot(plot: Plot, folder: Path) -> str:
    """Returns the PNG, encoded for the page."""
    image = folder / f"{plot.name}.png"
    plot.figure.set_dpi(DPI)
    # Lay out once; otherwise each save draws the figure twice.
    if engine := plot.figure.get_layout_engine():
        engine.execute(plot.figure)
    plot.figure.set_layout_engine(None)
    plot.figure.savefig(image, dpi=DPI)
    plot.figure.savefig(image.with_suffix(".pdf"))
    return b64encode(image.read_bytes()).decode()


def _grid(table: Table) -> dict[str, list]:
    shown = rows(table, MAX_PAGE_ROWS)
    return {"headings": headings(table), "numeric": numeric_columns(table), "rows": shown}


def write_report(
    sections: list[Section], folder: Path, *, title: str, subtitle: str, simulated: bool
) -> Path:
    files = folder / "report"
    for name, suffixes in _FOLDERS.items():
        (files / name).mkdir(parents=True, exist_ok=True)
        # An earlier report's files may show a fit that no longer holds.
        for old in [path for suffix in suffixes for path in (files / name).glob(f"*.{suffix}")]:
            old.unlink()
    blocks = [block for section in sections for block in section.blocks]
    console, images = Console(stderr=True), {}
    for block in track(
        blocks, "Drawing", console=console, transient=True, disable=not console.is_terminal
    ):
        if isinstance(block, Plot):
            images[block.name] = _save_plot(block, files / "figures")
        elif isinstance(block, Table):
            write_table(block.frame, files / "tables" / f"{block.name}.csv")
            (files / "tables" / f"{block.name}.tex").write_text(as_latex(block), encoding="utf-8")

    environment = Environment(
        loader=PackageLoader("modeling.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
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
    page.write_text(html, encoding="utf-8")
    return page
