"""The `demo` call: a whole study, from simulated sessions to the report."""

from pathlib import Path
from tempfile import TemporaryDirectory

from manyarms.modeling.diagnostics.describe import describe
from manyarms.modeling.fitting.fit import fit
from manyarms.modeling.payments.balances import pay
from manyarms.modeling.planning.simulate import simulate
from manyarms.modeling.report.report import report
from manyarms.progress import note
from manyarms.sessions.study.creation import new
from manyarms.sessions.study.folder import PROTOCOL, Study

PARTICIPANTS = 48


def _is_demo(folder: Path, design: Study) -> bool:
    """An earlier demo, perhaps an interrupted one, is carried on."""
    simulated = design.protocol.model_copy(update={"simulated": True})
    return (folder / PROTOCOL).is_file() and Study.open(folder).protocol == simulated


def demo(folder: Path | str = "manyarms-demo", *, seed: int = 1) -> Path:
    """Simulate Study 1 from its published estimates, analyse it, and return the report's path.

    Args:
        folder: Where the simulated study goes.
        seed: Decides its stimuli and its participants' choices.

    >>> manyarms.demo("manyarms-demo")
    """
    with TemporaryDirectory() as scratch:
        design = new(Path(scratch) / "study", "study1", participants=PARTICIPANTS, seed=seed)
        study = Path(folder)
        if not _is_demo(study, design):
            simulate(design.folder, to=study, seed=seed)
    owed = pay(study)
    note(f"Payments: {owed['total'].sum():.2f} EUR for {len(owed)} participants.")
    measures = describe(study).set_index("measure")["value"]
    note(f"Switch rate {measures['switch_rate']:.1%}; hit rate {measures['hit_rate']:.1%}.")
    note(fit(study, seed=seed).summary["verdict"])
    return report(study)
