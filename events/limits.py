"""Bounds on what is read, each far above real use. `docs/data.md` states them."""

MAX_ID_LENGTH = 1024  # characters
MAX_LINE_LENGTH = 16 * 2**20  # characters
MAX_COLUMNS = 2000
MAX_EVENTS_OF_USER = 2_000_000  # in one input

# A packed file may unpack to this many times its size, or to the floor if that is more. Logs pack 5 to 30 times.
MAX_UNPACKING_RATIO = 200
UNPACKED_FLOOR = 256 * 2**20
