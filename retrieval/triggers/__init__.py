"""Triggers: each proposes candidates in its own way."""
