"""Small tables as other labs hold them, and their right values worked out by hand."""

import numpy as np
import pandas as pd

import manyarms


def played(people=4, games=1, rounds=30, means=(35, 65, 50), seed=0):
    """A row a round, with every arm's mean and draw. Each game turns the means round by one."""
    rng, rows = np.random.default_rng(seed), []
    for person, game in np.ndindex(people, games):
        own = np.roll(means, game)
        for number in range(1, rounds + 1):
            draws = rng.normal(own, 10).round()
            arm = own.argmax() if rng.random() < 0.5 else rng.integers(len(own))
            row = {"participant": f"P{person + 1}", "game": game + 1, "round": number}
            row |= {"arm": arm + 1, "reward": draws[arm], "rt": round(rng.uniform(0.3, 2), 3)}
            row |= {f"mu{n}": mean for n, mean in enumerate(own, 1)}
            rows.append(row | {f"reward{n}": draw for n, draw in enumerate(draws, 1)})
    return pd.DataFrame(rows)


def plain(rows):
    return rows[["participant", "game", "round", "arm", "reward", "rt"]]


def hits(rows, stem="mu"):
    values = rows.filter(regex=rf"^{stem}\d").to_numpy()
    return values[range(len(rows)), rows["arm"] - 1] == values.max(axis=1)


def switch_rate(rows):
    changes = rows.dropna(subset="arm").groupby(["participant", "game"])["arm"].diff().dropna()
    return (changes != 0).mean()


def measures(data):
    return manyarms.describe(data).query("group == 'all'").set_index("measure")["value"]


def audit_text(data):
    return "\n".join(manyarms.audit(data)["message"])
