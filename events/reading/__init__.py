"""Users' tables, as they really have them, read into the columns of `schema`."""
