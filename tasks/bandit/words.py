"""The bandit's phrases, fitted to a study's cover story and to what a step hides."""

import re
from collections.abc import Mapping
from pathlib import Path

from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.settings import read_phrases

_BANNERS = read_phrases(Path(__file__).with_name("phrases.toml"))
STORIES = {
    "banners": _BANNERS,
    "machines": _BANNERS | read_phrases(Path(__file__).with_name("machines.toml")),
}
_SENTENCE_WITH_ROUNDS = re.compile(r"[^.!?。؟\n]*\{rounds\}[^.!?。؟\n]*[.!?。؟]?")


def reworded(phrases: Mapping[str, str], story: str, step: BanditStep) -> dict[str, str]:
    stock = STORIES[story]
    # The study's file has the words of whichever story it was made with.
    unedited = {key for key in stock if any(phrases[key] == s[key] for s in STORIES.values())}
    own = {key: stock[key] if key in unedited else phrases[key] for key in stock}
    # Wording from release 0.1.0 has no phrase for a loss, but its gain shows how to write one.
    if "bandit.loss" in unedited and "+{reward}" in own["bandit.reward"]:
        own["bandit.loss"] = own["bandit.reward"].replace("+{reward}", "−{loss}")
    if not step.shuffle and "bandit.before_main" in unedited:  # which says that the arms have moved
        own["bandit.before_main"] = own["bandit.before_first_game"]
    if not step.screen.rounds_left:
        if "{rounds}" in own["bandit.round"]:
            own["bandit.round"] = own["bandit.round_only"]
        for key in (key for key in own if key.startswith("bandit.")):
            if (shorter := _SENTENCE_WITH_ROUNDS.sub("", own[key])) != own[key]:
                own[key] = "\n".join(map(str.strip, shorter.strip().splitlines()))
    return {key: text for key, text in own.items() if key.partition(".")[2] not in step.phrases}
