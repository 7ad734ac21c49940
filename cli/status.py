"""glsm status"""

from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_fields, print_json


def status(workspace: WorkspaceOption = None, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Show what is stored, built and trained."""
    (print_json if as_json else print_fields)(open_engine(workspace, assignments).status())
