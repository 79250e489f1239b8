"""The kinds of table that hold bandit rounds, or their reward sets."""

from manyarms.modeling.data.importing.sheet import Layout, having
from manyarms.modeling.data.importing.usual_names import ARM, CHOICES, ROUND

_CORRECT = (
    *("correct", "accuracy", "acc", "is_correct", "corr", "optimal", "is_optimal", "is_best"),
    *("chose_best", "correct_choice", "optimal_choice", "best_choice", "hit"),
)
_BEST = (
    *("best_arm", "optimal_arm", "correct_arm", "best_option", "correct_option", "better_arm"),
    *("correct_response", "correct_key", "corrAns", "good_arm", "best"),
)
_LOSS = ("loss", "losses", "lose", "lost", "penalty", "punishment")
BANDIT = Layout(
    "bandit rounds",
    CHOICES
    | {"round": ROUND, "arm": ARM, "loss": _LOSS, "correct": _CORRECT, "best": _BEST}
    | {"set": ("labelled_set", "set")},
    required=("participant", "arm", "reward"),
    claims=having(2, "round", "arm", "reward"),
    mappable=("round", "arm", "loss", "set", "correct", "forced"),
    choice="arm",
    place="round",
    trial_columns=r"setdraw\d+",
    last_resort=True,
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
    claims=having(2, "first", "second"),
    holds_choices=False,
    trial_columns=r"[a-z]|arm\d+",
)
