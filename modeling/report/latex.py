"""Tables for a paper. They need the booktabs package, and long ones longtable."""

import unicodedata

from manyarms.modeling.report.content import Table
from manyarms.modeling.report.wording import headings, numeric_columns, rows

_PAGE_ROWS = 40


def _greek(letter: str) -> str:
    return unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")


_ESCAPES = str.maketrans(
    {
        **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
        # After the \\ that ends a row, these would be read as its options.
        **{symbol: f"{{{symbol}}}" for symbol in "[*"},
        **dict.fromkeys("\r\n", " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "×": r"$\times$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "²": "$^2$",
        "→": r"$\rightarrow$",
        "±": r"$\pm$",
        "√": r"$\surd$",
        **{letter: f"$\\{_greek(letter)}$" for letter in "αβδεηθλρστφχω"},
    }
)


def _row(texts: list[str] | tuple[str, ...]) -> str:
    return " & ".join(text.translate(_ESCAPES) for text in texts) + r" \\"


def as_latex(table: Table) -> str:
    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(table))
    head = [r"\toprule", _row(headings(table)), r"\midrule"]
    body = [*map(_row, rows(table)), r"\bottomrule"]
    caption = rf"\caption{{{table.caption.translate(_ESCAPES)}}}"
    if len(table.frame) > _PAGE_ROWS:
        opening = [rf"\begin{{longtable}}{{{alignment}}}", caption + r" \\"]
        lines = [*opening, *head, r"\endhead", *body, r"\end{longtable}"]
    else:
        opening = [r"\begin{table}", r"\centering", caption, rf"\begin{{tabular}}{{{alignment}}}"]
        lines = [*opening, *head, *body, r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
