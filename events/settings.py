"""The `[events]` table of `glsm.toml`."""

from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from ..storage.settings import Section
from .schema import SECOND


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


class EventSettings(Section):
    time_zone: str = Field(default="UTC", description="The zone of times written without one, and of hours of the day")
    low_rating: float = Field(default=2.5, description="A review at or under this is negative")
    visit_gap_minutes: float = Field(default=30, gt=0, description="A pause this long starts a new visit")
    robot_per_minute: int = Field(default=300, ge=1, description="More acts than this in a minute make a robot")
    robot_per_hour: int = Field(default=2400, ge=1, description="More acts than this in an hour make a robot")
    robot_per_day: int = Field(default=15_000, ge=1, description="More acts than this in a day make a robot")

    @property
    def visit_gap(self) -> int:
        """In microseconds, as times are."""
        return int(self.visit_gap_minutes * 60 * SECOND)

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if not is_zone(name):
            raise ValueError(f"{name!r} is not a time zone; use a name such as UTC or Asia/Shanghai")
        return name
