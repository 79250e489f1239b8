"""The window, input and widgets that all screens share. Only `window` needs PsychoPy."""
