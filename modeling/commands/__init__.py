"""The analysis commands. Each imports its work when called, to keep --help quick."""
