"""Study folders, and running participants through them."""
