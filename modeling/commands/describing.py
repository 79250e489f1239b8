"""`manyarms describe` and `manyarms report`."""

import sys
from typing import Annotated

import typer

from manyarms.modeling.commands.output import JsonOption, StudyArgument, show

app = typer.Typer()

ExclusionOption = Annotated[
    bool, typer.Option(help="Leave out those who fail a task's test against chance.")
]
DiscountOption = Annotated[float, typer.Option(help="The Gittins index's discount a round.")]


@app.command()
def describe(
    study: StudyArgument,
    exclusion: ExclusionOption = True,
    discount: DiscountOption = 0.99,
    as_json: JsonOption = False,
) -> None:
    """Describe behaviour, its distance from optimal play, and effects of conditions."""
    from manyarms.modeling.diagnostics.describe import tables
    from manyarms.modeling.diagnostics.study import groups_across

    described = tables(study, exclusion=exclusion, discount=discount)
    if as_json:
        show(described["describe"], as_json=True)
    else:
        wide = groups_across(described["describe"])
        # With a column for each condition, a terminal has no room for the meanings too.
        shown = wide if wide.shape[1] == 1 else wide.droplevel("meaning")
        show(shown.reset_index(allow_duplicates=True))
        for meaning in described["describe"].query("value.isna()")["meaning"].unique():
            if meaning.startswith("No "):  # a benchmark that does not apply, and why
                print(f"{meaning}.", file=sys.stderr)
        for name, table in described.items():
            if len(table) and name.endswith(("_condition_tests", "scales")):
                title = name.replace("_condition_tests", ": effects of condition").capitalize()
                show(table.dropna(axis=1, how="all"), title.replace("Scales", "Rating scales"))
    for tested in (table for name, table in described.items() if name.endswith("_exclusions")):
        for row in tested[~tested["included"]].itertuples():
            print(f"Excluded {row.participant}: {row.reason}.", file=sys.stderr)
        if not tested["included"].all():
            print("To keep everyone, add --no-exclusion.", file=sys.stderr)
    print(f"Saved {len(described)} tables in {study / 'results'}.", file=sys.stderr)


@app.command()
def report(
    study: StudyArgument,
    exclusion: ExclusionOption = True,
    discount: DiscountOption = 0.99,
    as_json: JsonOption = False,
) -> None:
    """Write one offline HTML report, with its figures and tables as separate files too."""
    import json

    from manyarms.modeling.report.report import report as write_report

    page = write_report(study, exclusion=exclusion, discount=discount)
    print(json.dumps({"report": str(page)}) if as_json else f"Wrote {page}")
