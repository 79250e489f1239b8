"""`manyarms describe` and `manyarms report`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.modeling.commands.output import JsonOption, StudyArgument, show

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

ExclusionOption = Annotated[
    bool, typer.Option(help="Leave out those who fail a task's test against chance.")
]
DiscountOption = Annotated[float, typer.Option(help="The Gittins index's discount a round.")]


_TITLES = {
    "_by_session": ": each session",
    "_reliability": ": reliability, with 95% intervals",
    "_condition_tests": ": effects (p_holm allows for the number of tests)",
}
_SOURCE = ", going by .*"  # too long for a table
_UNPRINTED = ["design", "statistic", "epsilon", "left_out", "estimate", "low", "high"]


def _print_tables(described: "dict[str, pd.DataFrame]") -> None:
    from manyarms.modeling.diagnostics.study import groups_across

    summary = described["describe"]
    summary = summary[~summary["measure"].str.contains(r"(?:^|_)(?:retest|split_half)_")]
    overall = summary[summary["group"] == "all"]
    wide = groups_across(
        summary.assign(meaning=summary["meaning"].str.replace(_SOURCE, "", regex=True))
    )
    # With a column for each condition, a terminal has no room for the meanings too.
    shown = wide if wide.shape[1] == 1 else wide.droplevel("meaning")
    show(shown.reset_index(allow_duplicates=True))
    for meaning in overall.loc[overall["meaning"].str.contains(_SOURCE), "meaning"]:
        print(f"{meaning}.", file=sys.stderr)
    for reason in filter(None, overall["reason"].unique()):
        print(f"{reason}.", file=sys.stderr)
    for name, table in described.items():
        ending = next((ending for ending in _TITLES if name.endswith(ending)), "")
        if not (ending or name == "scales"):
            continue
        if "group" in table:
            table = table[table["group"] == "all"].drop(columns="group")
        if ending == "_condition_tests":
            table = table.drop(columns=_UNPRINTED).rename(columns={"value": "F"})
        if len(table) > (ending == "_by_session"):
            title = name.replace(ending, _TITLES[ending]) if ending else "rating scales"
            filled = table.loc[:, (table.notna() & (table != "")).any()]
            show(filled, title[0].upper() + title[1:])


@app.command()
def describe(
    study: StudyArgument,
    exclusion: ExclusionOption = True,
    discount: DiscountOption = 0.99,
    as_json: JsonOption = False,
) -> None:
    """Describe behaviour, its distance from optimal play, and effects of conditions."""
    from manyarms.modeling.diagnostics.describe import tables

    described = tables(study, exclusion=exclusion, discount=discount)
    if as_json:
        show(described["describe"], as_json=True)
    else:
        _print_tables(described)
    for tested in (table for name, table in described.items() if name.endswith("_exclusions")):
        for row in tested[~tested["included"]].itertuples():
            print(f"Excluded participant {row.participant}: {row.reason}.", file=sys.stderr)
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
