"""The Engine, which composes the stages and their settings."""
