"""The desk's actions on the room, as commands."""

from pathlib import Path
from typing import Annotated

import typer

from manyarms.errors import ManyarmsError
from manyarms.terminal import ScreenOption, StudyArgument, print_table

app = typer.Typer()

IdOption = Annotated[str, typer.Option("--id", help="Their ID in the recruiting system.")]
NumberOption = Annotated[int | None, typer.Option(help="Their number in the attendance list.")]


def who(recruiting_id: str, number: int | None) -> int | str:
    if recruiting_id and number is not None:
        raise ManyarmsError("--id and --number each name a person. Give one of them.")
    return recruiting_id if number is None else number


@app.command()
def shortcuts(
    study: StudyArgument,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Not the desktop.")] = None,
    screen: ScreenOption = 0,
) -> None:
    """Make desktop shortcuts: for the desk, or on a cubicle's copy for the cubicle."""
    from manyarms.sessions.desk.shortcuts import shortcuts as make

    for path in make(study, to, screen=screen):
        print(f"Made {path}")


@app.command()
def sitting(
    study: StudyArgument,
    name: Annotated[str, typer.Argument(help="Such as 'Monday 10:00'.")],
    expect: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Someone who signed up. Repeat it.")
    ] = None,
) -> None:
    """Begin a sitting, or return to an earlier one."""
    from manyarms.sessions.desk.sittings import open_sitting

    open_sitting(study, name, expect or ())
    print(f"Whoever is seated from now on belongs to '{name}'.")


@app.command()
def attend(
    study: StudyArgument,
    recruiting_id: IdOption = "",
    number: NumberOption = None,
    absent: Annotated[bool, typer.Option("--absent", help="They did not come.")] = False,
) -> None:
    """Mark that someone came, or take back their seat."""
    from manyarms.sessions.desk.sittings import mark_attendance

    person = mark_attendance(study, who(recruiting_id, number), came=not absent)
    print(f"{person.name}: {person.attendance}.")


@app.command()
def seat(
    study: StudyArgument,
    recruiting_id: IdOption = "",
    number: NumberOption = None,
    cubicle: Annotated[str, typer.Option(help="By default, the first that is free.")] = "",
    code: Annotated[str, typer.Option(help="Of someone who returns.")] = "",
) -> None:
    """Seat someone in the current sitting, with the next unused code."""
    from manyarms.sessions.desk import sittings

    code, cubicle = sittings.seat(study, who(recruiting_id, number), cubicle=cubicle, code=code)
    print(f"{code} is seated in {cubicle}.")


@app.command()
def attendance(
    study: StudyArgument,
    sitting: Annotated[str | None, typer.Option(help="By default, the current one.")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save it as CSV, without the codes.")
    ] = None,
) -> None:
    """Show or save who came to a sitting."""
    from manyarms.sessions.desk import sittings

    print_table(sittings.attendance(study, sitting, to=to))


@app.command()
def order(
    study: StudyArgument,
    action: Annotated[str, typer.Argument(help="start, pause, continue, payment or answer.")],
    cubicles: Annotated[
        list[str] | None, typer.Argument(help="By default, all that can take it.")
    ] = None,
) -> None:
    """Start, pause or continue cubicles, send them to payment, or answer their call for help."""
    from manyarms.sessions.desk import room
    from manyarms.sessions.desk.orders import DONE

    outcomes = room.order(study, action, cubicles or ())
    failed = list(outcomes["outcome"] != DONE)
    print_table(outcomes, failed)
    raise typer.Exit(int(any(failed)))


@app.command()
def counts(study: StudyArgument) -> None:
    """Count the finished and unfinished sessions in each condition."""
    from manyarms.sessions.cubicles import monitor

    print_table(monitor.counts(study))


@app.command("forget-id")
def forget_id(
    study: StudyArgument, recruiting_id: Annotated[str, typer.Argument(metavar="ID")]
) -> None:
    """Delete the recruiting ID of someone who has no data, such as a reserve."""
    from manyarms.sessions.desk.sittings import forget_id

    forget_id(study, recruiting_id)
    print("That ID is deleted from every sitting.")
