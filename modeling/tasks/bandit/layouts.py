"""The kinds of table that hold bandit rounds, or their reward sets."""

from manyarms.modeling.data.importing.layouts import CHOICES, Layout

BANDIT = Layout(
    "bandit rounds",
    CHOICES
    | {"round": ("round", "rounds", "trial"), "arm": ("arm", "picks", "choice"), "loss": ("loss",)}
    | {"game": ("game",), "set": ("labelled_set", "set"), "timed_out": ("timed_out",)},
    required=("participant", "arm", "reward"),
    telling=("round", "arm", "reward"),
    mappable=("round", "arm", "loss", "set"),
    general=True,
)
DRAWS = Layout(
    "stimulus sets",
    {
        "round": ("round", "rounds"),
        "set": ("set",),
        "first": ("A", "arm1"),
        "second": ("B", "arm2"),
    },
    required=("round", "first", "second"),
    telling=("first", "second"),
    holds_choices=False,
)
