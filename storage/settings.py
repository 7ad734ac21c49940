"""What every folder's settings class has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """One table of `glsm.toml`: validated, immutable, and with unknown keys refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
