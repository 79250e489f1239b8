"""The many-armed bandit of Ferecatu and De Bruyn (2022)."""
