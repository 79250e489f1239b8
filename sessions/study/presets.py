"""The ready-made protocols, as the commented TOML that `new` writes for researchers to edit."""

from manyarms.errors import unknown

HEADER = """\
# The steps below run in order. After editing, run: manyarms check . --no-display
format = 1
title = "Decision-making study"
seed = {seed}
{conditions}# limit_seconds = 3600  # for the whole session; most steps take one too
"""
BANDIT_SETTINGS = """
[payment]
currency = "EUR"
show_up_fee = 1.00
bandit_points_per_unit = 1500  # clicks that earn one unit of the currency
box_value = 0.05  # if there is a bomb step

[keys]
proceed = "space"
bandit = ["1", "2", "3"]

# After changing these, run: manyarms draw .
[bandit]
means = [65, 50, 35]
sd = 15
lowest = 0
highest = 100
sets = 5
"""
HORIZON_SETTINGS = """
[payment]
currency = "EUR"
show_up_fee = {fee}
# horizon_points_per_unit = 20000  # to pay by performance

[keys]
proceed = "space"
horizon = ["left", "right"]
"""
DEADLINE = "# deadline_seconds = 5"


def _step(kind: str, *lines: str) -> str:
    return "\n".join(("", "[[steps]]", f'kind = "{kind}"', *lines, ""))


def _bandit(rounds: str = "100", *lines: str, practice: int = 10) -> str:
    return _step("bandit", *lines, f"practice_rounds = {practice}", f"rounds = {rounds}", DEADLINE)


def _whole_session(*tasks: str) -> str:
    closing = ("demographics", "payment_details", "earnings", "debriefing")
    return "".join((_step("consent"), *tasks, *map(_step, closing)))


def _with_traits(*games: str) -> str:
    return BANDIT_SETTINGS + _whole_session(
        _step("instructions"),
        _step("comprehension"),
        *games,
        _step("instructions", 'name = "bomb_instructions"'),
        _step("bomb", 'mode = "static"  # or "dynamic"'),
        _step("scale", 'name = "thinking_style"'),
        _step("scale", 'name = "maximization"'),
    )


def _horizon(games: int, blocks: int, fee: str) -> str:
    return HORIZON_SETTINGS.format(fee=fee) + _whole_session(
        _step("instructions", 'name = "horizon_instructions"'),
        _step("comprehension", 'name = "horizon_comprehension"'),
        _step(
            "horizon",
            "practice_games = 2  # a short one and a long one",
            f"blocks = {blocks}",
            DEADLINE,
            "# After changing the rest, run: manyarms draw .",
            f"games = {games}",
            "horizons = [1, 6]",
            "differences = [4, 8, 12, 20, 30]",
            "anchors = [40, 60]",
            "sd = 8",
        ),
    )


PRESETS = {
    "bandit": BANDIT_SETTINGS + _step("instructions") + _bandit() + _step("earnings"),
    "study1": _with_traits(_bandit()),
    "study2": _with_traits(
        _bandit("100", 'name = "first_game"', 'condition = "first"'),
        _step("instructions", 'name = "second_campaign"'),
        _bandit("100", 'name = "second_game"', 'condition = "second"', practice=0),
    ),
    "study3": _with_traits(_bandit('{ "20" = 20, "50" = 50, "100" = 100, "200" = 200 }')),
    "horizon": _horizon(games=320, blocks=4, fee="10.00"),
    "horizon-short": _horizon(games=80, blocks=2, fee="5.00"),
}
CONDITIONS = {"study3": 'conditions = ["20", "50", "100", "200"]  # balanced between people\n'}


def preset_text(name: str, seed: int) -> str:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return HEADER.format(seed=seed, conditions=CONDITIONS.get(name, "")) + PRESETS[name]
