"""The tables of `glsm evaluate --online`."""

from typing import Any

from .output import plain, print_table

FORMATS = {"ctr": ".2%", "conversion": ".2%", "gmv_per_user": ",.2f"}


def print_online(result: dict[str, Any]) -> None:
    print(f"Served from {result['first_time']} to {result['last_time']}. Intervals are 95%, computed by user.\n")
    print_table([_row(result["all"])])
    for name, layer in result["layers"].items():
        print(f"\nThe {name} layer")
        print_table(
            {"variant": one["variant"], "share": f"{one['share']:.0%}"} | _row(one) for one in layer["variants"]
        )
        for one in layer["variants"][1:]:
            print(f"\n{plain(one['variant'])} against {plain(layer['control'])}")
            print_table(_against(metric, one[metric]["difference"]) for metric in FORMATS)
        split = layer["split"]
        verdict = "is as set" if split["as_set"] else "is NOT as set, so these figures cannot be trusted"
        print(f"\nThe split of users {verdict} (p = {split['p_value']:.2g}).")


def _row(figures: dict[str, Any]) -> dict[str, Any]:
    estimates = {metric: _estimate(figures[metric], form) for metric, form in FORMATS.items()}
    return {"users": figures["users"], "lists": figures["lists"], **estimates, "gmv": f"{figures['gmv']:,.2f}"}


def _against(metric: str, difference: dict[str, Any] | None) -> dict[str, Any]:
    if difference is None:
        return {"metric": metric, "verdict": "too little data"}
    direction = "higher" if difference["value"] > 0 else "lower"
    verdict = f"{direction if difference['significant'] else 'no clear difference'} (p = {difference['p_value']:.2g})"
    return {"metric": metric, "verdict": verdict, "difference": _estimate(difference, f"+{FORMATS[metric]}")}


def _estimate(one: dict[str, Any], form: str) -> str | None:
    if one["value"] is None:
        return None
    interval = "" if one["low"] is None else f" ({one['low']:{form}} to {one['high']:{form}})"
    return f"{one['value']:{form}}{interval}"
