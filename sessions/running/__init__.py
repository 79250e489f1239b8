"""Playing a session: the runner, the recorder and the players."""
