"""The `report` and `figures` calls."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.data.loading import load
from manyarms.modeling.diagnostics.study import describe_study
from manyarms.modeling.fitting.saved import saved_fits
from manyarms.modeling.report import style
from manyarms.modeling.report.comparison_section import comparisons
from manyarms.modeling.report.content import Plot, Section
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.fit_section import models
from manyarms.modeling.report.methods import methods
from manyarms.modeling.report.page import write_report
from manyarms.modeling.report.planning_section import planning
from manyarms.modeling.report.quality_section import data_quality
from manyarms.modeling.report.wording import count
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.tasks.gittins import DISCOUNT


def _analyse(source: Source, exclusion: bool, discount: float) -> Described:
    data = load(source)
    tables = describe_study(data, exclusion=exclusion, discount=discount)
    return Described(data, tables, exclusion, discount)


def _sections(study: Described) -> list[Section]:
    analyses = [analysis_of(task) for task in study.data.tasks]
    people = [block for analysis in analyses for block in analysis.each_participant(study)]
    fits = saved_fits(study.data)
    sections = [
        data_quality(study),
        *(section for analysis in analyses for section in analysis.sections(study)),
        models(study, fits),
        comparisons(study.data),
        planning(study.data, {fit.model for fit in fits.values() if fit.summary["current"]}),
    ]
    modelling = list(dict.fromkeys(text for section in sections for text in section.methods))
    return [*sections, Section("Each participant", people), methods(study, modelling)]


def figures(
    source: Source, *, exclusion: bool = True, discount: float = DISCOUNT
) -> dict[str, Figure]:
    """The report's figures by name, those of saved fits included. Nothing is written.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.
        exclusion: False keeps those who fail a task's test against chance.
        discount: The Gittins index's discount a round, between 0 and 1.

    >>> manyarms.figures("my-study")["eei-ewa_strategies"].savefig("strategies.svg")
    """
    with rc_context(style.SETTINGS):
        sections = _sections(_analyse(source, exclusion, discount))
    blocks = [block for section in sections for block in section.blocks]
    return {block.name: block.figure for block in blocks if isinstance(block, Plot)}


def report(
    source: Source,
    to: Path | str | None = None,
    *,
    exclusion: bool = True,
    discount: float = DISCOUNT,
) -> Path:
    """Write `report.html`, which needs no other file, and return its path.

    A folder `report` beside it gets each figure and table as a file. The report shows the fits
    that the study has saved, and never samples.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.
        to: The folder to write in. By default the study's `results`.
        exclusion: False keeps those who fail a task's test against chance.
        discount: The Gittins index's discount a round, between 0 and 1.

    >>> manyarms.report("my-study")
    """
    study = _analyse(source, exclusion, discount)
    data = study.data
    folder = Path(to) if to else data.folder and data.folder / "results"
    if folder is None:
        raise ManyarmsError('These data have no study folder. Say where to write: to="report".')
    people = count(study.overall["participants"], "participant")
    with rc_context(style.SETTINGS):
        return write_report(
            _sections(study),
            folder,
            title=data.protocol.title if data.protocol else "Study report",
            subtitle=f"{data.folder.resolve().name} · {people}" if data.folder else people,
            simulated=data.simulated,
        )
