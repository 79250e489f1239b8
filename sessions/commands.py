"""The commands for setting up a study and running it in the lab."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms import terminal
from manyarms.terminal import Code, ScreenOption, StudyArgument, print_table

if TYPE_CHECKING:
    from rich.table import Table

    from manyarms.sessions.study.folder import Study

app = typer.Typer()
SET_UP, LAB = "Set up a study", "In the lab"
StepOption = Annotated[str | None, typer.Option(help="In a pilot, start at this step.")]
ConditionOption = Annotated[str | None, typer.Option(help="In a pilot, take this condition.")]
SessionOption = Annotated[int | None, typer.Option(help="In a pilot, take this session.")]


def _show_drawn(study: Study) -> None:
    from manyarms.sessions.bank.sealing import bank_key_of
    from manyarms.sessions.study.protocol import BankStep

    print(f"{study.folder} has {len(study.codes)} codes, drawn from seed {study.protocol.seed}.")
    for table in [task.likeness() for task in study.tasks]:
        if table is None:
            continue
        digits = {"optimal_total": 0, "optimal_hit_rate": 3, "optimal_switches": 1}
        print("How alike the stimulus sets are under optimal play:")
        likeness = table.round(digits).astype({"optimal_total": int})
        print_table(likeness)
    print(f'Try it:    manyarms serve "{study.folder}" --pilot')
    print(f'PsychoPy:  manyarms run "{study.folder}" --pilot')
    if study.protocol.steps_of(BankStep) and not bank_key_of(study):
        print(f'Payer:     manyarms bank-key "{study.folder}"')
    print(f'For real:  manyarms run "{study.folder}" --participant {study.codes[0]}')


@app.command(rich_help_panel=SET_UP)
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str | None, typer.Option(help="Such as study1; docs/protocol.md lists them.")
    ] = None,
    participants: Annotated[int, typer.Option(help="How many codes to draw.")] = 60,
    seed: Annotated[int | None, typer.Option(help="Repeats the same stimuli and codes.")] = None,
) -> None:
    """Make a study folder: protocol, texts, stimuli and roster."""
    from manyarms.sessions.study import creation

    _show_drawn(creation.new(folder, preset, participants=participants, seed=seed))


@app.command(rich_help_panel=SET_UP)
def draw(
    study: StudyArgument,
    participants: Annotated[int | None, typer.Option(help="The new number of codes.")] = None,
) -> None:
    """Draw the stimuli again after editing the protocol, or add codes."""
    from manyarms.sessions.study import creation

    _show_drawn(creation.draw(study, participants=participants))


@app.command(rich_help_panel=SET_UP)
def amend(
    study: StudyArgument, reason: Annotated[str, typer.Option(help="What changed, and why.")]
) -> None:
    """Approve a change to the design after collection has begun."""
    from manyarms.sessions.study import fingerprint

    new_print = fingerprint.amend(study, reason)
    print(f"New rows will carry fingerprint {new_print}. Run `manyarms cubicle` again on each PC.")


@app.command(rich_help_panel=SET_UP)
def pin(study: StudyArgument) -> None:
    """Set the PIN that staff type to pause, end or resume a session."""
    from manyarms.sessions.cubicles import seating as cubicles

    cubicles.set_pin(study, terminal.ask_secret("New PIN", twice=True))
    print("The PIN is set. In a session, press Ctrl+Shift+S and type it.")


@app.command(rich_help_panel=SET_UP)
def allot(
    study: StudyArgument, names: Annotated[list[str], typer.Argument(help="Such as c1 c2 c3.")]
) -> None:
    """Share the codes out between cubicles."""
    from manyarms.sessions.cubicles import seating as cubicles

    table = cubicles.allot(study, names)
    for name in dict.fromkeys([*names, *table["cubicle"]]):
        print(f"{name}: {' '.join(table['participant'][table['cubicle'] == name])}")


@app.command(rich_help_panel=SET_UP)
def cubicle(
    study: StudyArgument,
    name: Annotated[str, typer.Option(help="One of the names given to `allot`.")],
    to: Annotated[Path, typer.Option(help="A folder on the cubicle's own disk.")],
    offline: Annotated[bool, typer.Option("--offline", help="The PC has no network.")] = False,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Obey this desk. Repeat it for each.")
    ] = None,
) -> None:
    """Make or update a cubicle's own copy of the shared study."""
    from manyarms.sessions.cubicles import seating as cubicles
    from manyarms.sessions.desk.keys import desks_of

    cubicles.cubicle(study, name, to, offline=offline, trust=trust or ())
    for desk in () if offline else desks_of(to).values():
        print(f"It obeys desk {desk.id} ({desk.name}).")
    print(f'{name} is ready. On its PC: manyarms check "{to}", then manyarms run "{to}"')


@app.command(rich_help_panel=LAB)
def check(
    study: StudyArgument,
    display: Annotated[bool, typer.Option(help="Also test the window and a key press.")] = True,
    screen: ScreenOption = 0,
) -> None:
    """Test the protocol, stimuli, folders, fonts, display and keyboard."""
    from manyarms.sessions.running import preflight

    findings = preflight.check(study, display=display, screen=screen)
    failed = list(findings["result"] == preflight.FAILED)
    print_table(findings, failed)
    print("Not ready: fix what FAILED." if any(failed) else "Ready.")
    raise typer.Exit(int(any(failed)))


@app.command(rich_help_panel=LAB)
def run(
    study: StudyArgument,
    participant: Annotated[
        str | None, typer.Option(metavar="CODE", help="Without it, a start screen asks.")
    ] = None,
    pilot: Annotated[bool, typer.Option("--pilot", help="In a window; never analysed.")] = False,
    stay: Annotated[bool, typer.Option("--stay", help="Go to the start screen after.")] = False,
    screen: ScreenOption = 0,
    step: StepOption = None,
    condition: ConditionOption = None,
    session: SessionOption = None,
) -> None:
    """Run a code's next session, or resume an unfinished one. Staff menu: Ctrl+Shift+S."""
    from manyarms.sessions.running import launch

    outcomes = launch.run(
        study,
        participant,
        pilot=pilot,
        stay=stay,
        screen=screen,
        step=step,
        condition=condition,
        session=session,
    )
    for code, outcome in outcomes.items():
        print(f"{'Pilot' if pilot else code}: {outcome}")


@app.command(rich_help_panel="Online")
def serve(
    study: StudyArgument,
    pilot: Annotated[bool, typer.Option("--pilot", help="Try it out; never analysed.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8600; in a pilot, any.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    step: StepOption = None,
    condition: ConditionOption = None,
    session: SessionOption = None,
) -> None:
    """Run the study in participants' browsers, until Ctrl+C."""
    from manyarms.sessions.web import server

    server.serve(
        study, pilot=pilot, port=port, host=host, step=step, condition=condition, session=session
    )


@app.command(rich_help_panel=LAB)
def monitor(
    study: StudyArgument,
    once: Annotated[bool, typer.Option("--once", help="Print once and stop.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON once and stop.")] = False,
) -> None:
    """Watch every cubicle live, until Ctrl+C."""
    from rich.live import Live

    from manyarms.errors import ManyarmsError
    from manyarms.sessions.cubicles import monitor as watching
    from manyarms.sessions.study.folder import Study

    opened, console = Study.open(study), terminal.console()
    pulse = watching.Pulse(opened)

    def view() -> Table:
        rows = watching.cubicle_rows(opened, pulse)
        return terminal.worded(rows, watching.overview(opened), list(rows["attention"] != ""))

    if as_json:
        print(watching.cubicle_rows(opened, pulse).to_json(orient="records"))
    elif once or not console.is_terminal:
        console.print(view())
    else:
        with Live(view(), console=console, auto_refresh=False) as live:
            while True:
                time.sleep(2)
                try:
                    live.update(view(), refresh=True)
                except (OSError, ManyarmsError) as error:
                    live.update(f"Waiting for the study folder: {error}", refresh=True)


@app.command(rich_help_panel=LAB)
def move(
    study: StudyArgument,
    code: Code,
    to: Annotated[str, typer.Option(help="The cubicle's name.")],
    new_cubicle: Annotated[bool, typer.Option("--new", help="It is a spare PC.")] = False,
) -> None:
    """Move a participant to another cubicle, such as from a dead PC or for a later session."""
    from manyarms.sessions.cubicles import seating as cubicles
    from manyarms.sessions.study.folder import Study
    from manyarms.sessions.visits import in_words, next_session

    opened = Study.open(study)
    old = opened.allotment.get(opened.code(code))
    answers = cubicles.move(opened, code, to, new_cubicle=new_cubicle)
    if opened.protocol.sessions == 1:
        print(
            f"{code} can carry on in {to}, after the {answers} answers that have been copied here."
        )
    else:
        due = in_words(opened, str(next_session(opened, opened.code(code))))
        print(
            f"{due} is next, in {to}, after the {answers} answers of it that have been copied here."
        )
        if old not in (None, to):
            print(f"If they have played more than that, merge {old} before they sit down.")
        print(f"If {to} has no network, merge its folder too, to give it their earlier sessions.")
    print("The old PC stops the code as soon as it reaches the shared folder, or is merged.")


@app.command(rich_help_panel=LAB)
def merge(
    study: StudyArgument,
    copies: Annotated[list[Path], typer.Argument(help="Cubicles' folders, or copies of them.")],
) -> None:
    """Take in the data of cubicles that have no network."""
    from manyarms.sessions.cubicles import seating as cubicles
    from manyarms.sessions.cubicles.copying import COPIED, UP_TO_DATE
    from manyarms.sessions.cubicles.sync import FAILED

    rows = cubicles.merge(study, copies)
    print_table(rows, list(~rows["outcome"].isin([COPIED, UP_TO_DATE])))
    raise typer.Exit(int(rows["outcome"].str.startswith(FAILED).any()))
