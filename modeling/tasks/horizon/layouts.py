"""The kinds of table that hold Horizon games."""

from manyarms.modeling.data.importing.layouts import CHOICES, Layout

_HORIZON = CHOICES | {
    "condition": (*CHOICES["condition"], "stim", "tms"),
    "trial": ("trial",),
    "horizon": ("horizon",),
    "session": ("session_number", "session"),
}
_OWN_ROLES = ("trial", "horizon", "side", "mean_left", "mean_right")


def _horizon_long(title: str, game: str, side: str, left: str, right: str, **marks: str) -> Layout:
    own = {"game": game, "side": side, "mean_left": left, "mean_right": right, **marks}
    required = (
        "participant",
        "game",
        "trial",
        "horizon",
        "side",
        "reward",
        "mean_left",
        "mean_right",
    )
    roles = _HORIZON | {role: (name,) for role, name in own.items()}
    return Layout(
        title, roles, required, ("mean_left", "mean_right", *(marks or ["horizon"])), _OWN_ROLES
    )


WIDE = Layout(
    "Horizon games (wide)",
    _HORIZON
    | {"horizon": ("gameLength",), "mean_left": ("m1",), "mean_right": ("m2",), "uc": ("uc",)}
    | {"game": ("game", "game_number"), "block": ("block",)},
    required=("participant", "horizon", "mean_left", "mean_right"),
    telling=("horizon", "uc"),
    mappable=_OWN_ROLES,
    trial_columns=r"(r|c|rt)\d+",
)
LONG = _horizon_long(
    "Horizon trials (long)",
    "task",
    "choice",
    "expected_reward0",
    "expected_reward1",
    forced="forced_choice",
)
ONLINE = _horizon_long(
    "Horizon trials (online study)", "Block", "Choice", "mu_L", "mu_R", info="Info"
)
TIDY_HORIZON = _horizon_long("Horizon trials", "game", "side", "mean_left", "mean_right")
LAYOUTS = (WIDE, LONG, ONLINE, TIDY_HORIZON)
