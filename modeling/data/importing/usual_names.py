"""What labs call the columns of a long table, likeliest first, in any case or punctuation."""

from manyarms.modeling.data.importing.sheet import Roles


def _numbered(*stems: str) -> tuple[str, ...]:
    endings = ("", "number", "num", "nr", "no", "n", "index", "idx", "id")
    return tuple(f"{stem}_{ending}".rstrip("_") for stem in stems for ending in endings)


LOOP_COUNT, LOOPS = "Builder’s loop count", "Builder’s outer loops"
PERSON = (
    *("participant", "usercode", "participant_id", "participant_code", "subjID", "subject"),
    *("subject_id", "subject_number", "subject_nr", "subj", "sub", "user_id", "pid", "id"),
    *_numbered("participant", "subject", "subj", "sub", "pp", "ppt", "sid", "person", "vp"),
    "Participant Private ID",
)
# jsPsych's trial_index counts every screen.
ROUND = tuple(
    name
    for name in ("round", "rounds", *_numbered("trial", "round"), "trials", "trial_in_block")
    if name != "trial_index"
) + (LOOP_COUNT,)
ARM = (
    *("arm", "picks", "choice", "chosen", "chosen_arm", "chosen_option", "arm_chosen", "choices"),
    *("choice_arm", "action", "selected", "selection", "deck", "response", "resp", "key_press"),
)
CHOICES: Roles = {
    "participant": PERSON,
    "session": (*_numbered("session", "visit"), "ses", "wave", "timepoint", "day"),
    "condition": ("condition", "Business_sim", "stimulation", "group", "cond", "expt_name"),
    "block": (*_numbered("block"), "blocks", "run", LOOPS),
    "game": (*_numbered("game"), "episode"),
    "reward": (
        *("reward", "results", "outcome", "gain", "payoff", "rewards", "payout", "points"),
        *("points_won", "feedback", "win", "rew", "rewarded", "score"),
    ),
    "rt": ("rt", "time_spent", "response_time", "reaction_time", "rt_ms", "rt_s", "latency"),
    "forced": ("forced", "forced_choice", "is_forced", "forced_trial"),
    "timed_out": ("timed_out", "timeout", "too_slow", "no_response"),
    "phase": ("phase",),
    "practice": ("practice", "is_practice"),
    "simulated": ("simulated",),
}
