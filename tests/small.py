"""The example log, and settings that make building and training on it quick."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
EVENTS = ROOT / "examples" / "food-delivery" / "events.csv"
ITEMS = EVENTS.with_name("items.csv")

SMALL = {"ranker.periods": 3, "ranker.period_share": 0.2, "ranker.lists": 900, "ranker.epochs": 1, "ranker.hidden": 32}
