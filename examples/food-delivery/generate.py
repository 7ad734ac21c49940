"""Write the made-up food-delivery log in this folder: `python examples/food-delivery/generate.py`.

Each user likes a few cuisines, orders near home or work, and eats differently at each meal.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

BREAKFAST, LUNCH, SUPPER, NIGHT = 8, 12, 19, 22
MENU = {
    "bakery": ((BREAKFAST,), ["Croissant", "Bagel", "Cinnamon roll", "Banana bread"]),
    "congee": ((BREAKFAST,), ["Soy milk", "Pork congee", "Fried dough", "Steamed buns"]),
    "coffee": ((BREAKFAST, LUNCH), ["Latte", "Flat white", "Cold brew", "Mocha"]),
    "noodles": ((LUNCH, SUPPER), ["Beef noodles", "Ramen", "Pad thai", "Dan dan noodles"]),
    "rice": ((LUNCH,), ["Braised chicken rice", "Bibimbap", "Fried rice", "Katsu curry"]),
    "salad": ((LUNCH,), ["Caesar salad", "Poke bowl", "Greek salad", "Falafel bowl"]),
    "pizza": ((SUPPER, NIGHT), ["Margherita", "Pepperoni", "Four cheeses", "Calzone"]),
    "sushi": ((LUNCH, SUPPER), ["Salmon nigiri", "Tuna roll", "Sashimi set", "Eel bowl"]),
    "barbecue": ((SUPPER, NIGHT), ["Lamb skewers", "Pork ribs", "Grilled fish", "Chicken wings"]),
    "dessert": ((NIGHT,), ["Cheesecake", "Mango pudding", "Tiramisu", "Ice cream"]),
}
DISTRICTS = {"Harbour": (31.20, 121.50), "Old Town": (31.23, 121.47), "Riverside": (31.26, 121.52)}
PRAISE = ["fresh and tasty", "generous portion", "spicy and tasty", "quick delivery", "crispy and fresh"]
USERS, DAYS, START = 120, 45, datetime(2026, 3, 2)


def dishes(random):
    rows = []
    for category, (_, names) in MENU.items():
        for name in names:
            for district, (lat, lon) in DISTRICTS.items():
                rows.append(
                    {
                        "item": f"d{len(rows) + 1}",
                        "title": f"{name} ({district})",
                        "category": category,
                        "price": round(random.uniform(3, 18), 1),
                        "lat": round(lat + random.normal(0, 0.004), 4),
                        "lon": round(lon + random.normal(0, 0.004), 4),
                        "region": district,
                    }
                )
    return pl.DataFrame(rows)


def visits(user, items, appeal, random):
    home, work = random.choice(list(DISTRICTS), 2)
    liking = dict(zip(MENU, random.dirichlet(np.full(len(MENU), 0.4)) + 0.005, strict=True))
    taste = appeal * np.array([liking[name] for name in items["category"]]) * random.lognormal(0, 1, len(items))
    for day in np.flatnonzero(random.random(DAYS) < random.uniform(0.2, 0.8)):
        meal = random.choice([BREAKFAST, LUNCH, SUPPER, NIGHT], p=[0.2, 0.35, 0.3, 0.15])
        time = START + timedelta(days=int(day), hours=int(meal), minutes=int(random.integers(50)))
        here = work if meal == LUNCH and time.weekday() < 5 else home
        fits = np.array([meal in MENU[name][0] for name in items["category"]])
        odds = taste * np.where(fits, 1, 0.02) * np.where(items["region"] == here, 1, 0.05)
        seen = random.choice(len(items), random.integers(1, 4), replace=False, p=odds / odds.sum()).tolist()
        last = items["item"][seen[-1]]
        steps = [{"action": "search", "query": items["category"][seen[0]]}] if random.random() < 0.1 else []
        steps += [{"action": "click", "item": items["item"][row]} for row in seen]
        if random.random() < 0.6:
            steps.append({"action": "order", "item": last})
            if random.random() < 0.15:
                good = random.random() < 0.85
                text = str(random.choice(PRAISE)) if good else "cold and late"
                steps.append({"action": "review", "item": last, "rating": 5 if good else 1, "text": text})
        for step in steps:
            time += timedelta(seconds=int(random.integers(15, 120)))
            yield {"user": user, "time": time, **step}


def main():
    random, folder = np.random.default_rng(0), Path(__file__).parent
    items = dishes(random)
    appeal = random.lognormal(0, 0.5, len(items))
    rows = [row for user in range(1, USERS + 1) for row in visits(f"u{user}", items, appeal, random)]
    events = pl.DataFrame(rows, infer_schema_length=None).sort("time", "user")
    events = events.select("user", "item", "time", "action", "query", "rating", "text")
    events.write_csv(folder / "events.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    items.write_csv(folder / "items.csv")


if __name__ == "__main__":
    main()
