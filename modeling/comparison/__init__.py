"""Setting models, conditions and trait profiles beside each other."""
