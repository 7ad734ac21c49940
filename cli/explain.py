"""glsm explain"""

from typing import Annotated, Any

import typer

from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_fields, print_json, print_table
from .recommend import print_recommendations

FACTS = ("request", "user", "route", "served", "build", "model", "checkpoint", "variant", "degraded")


def explain(
    request: Annotated[str, typer.Option(help="The `request` of an answer.")],
    user: Annotated[str | None, typer.Option(help="Whose list, if several users share the request id.")] = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what was served for a request, why, and what the user did with it."""
    with open_engine(workspace, assignments) as engine:
        (print_json if as_json else _print_served)(engine.explain(request, user))


def _print_served(served: dict[str, Any]) -> None:
    replay, items = served["replay"], served["items"]
    if replay["same"] is None:
        verdict = f"not possible. {replay['reason']}"
    else:
        verdict = "gives the same scores" if replay["same"] else f"differs by up to {replay['largest_difference']:.2g}"
    context = {name: value for name, value in served["context"].items() if value is not None}
    print_fields({name: served[name] for name in FACTS} | {"context": context, "replay": verdict})
    print()
    corrected = ["model_score"] if served["checkpoint"] else []
    print_table(items, ["item", "score", *corrected, "source", "outcome", "label", "title"])
    if reasons := [item for item in items if "features" in item]:
        print("\nWhat stood out most in each item's features, in standard deviations:")
        notable = ("; ".join(f"{name} {value:+.1f}" for name, value in one["features"].items()) for one in reasons)
        print_table({"item": one["item"], "features": text} for one, text in zip(reasons, notable, strict=True))
    if explained := [item for item in items if "explanation" in item]:
        print()
        print_recommendations({"known_user": True, "items": explained})
