"""Running the room from the staff's desk: sittings, and the orders that reach cubicles."""
