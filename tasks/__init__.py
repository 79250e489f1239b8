"""The games: their designs, rules, optimal play and screens."""
