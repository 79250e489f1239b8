"""The desk in the browser. It lies here because it pays, and a session may not import that."""
