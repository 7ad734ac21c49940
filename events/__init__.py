"""Users' files, the event store, and the numbered log that the other stages read."""
