"""How long to look for a cause. Neither a verdict nor the first fault's place depends on it."""

import time

DEFAULT_SEARCH_TIME = 60.0


class Patience:
    """Its time runs from the first question."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.ran_out = seconds, False
        self._end: float | None = None

    def lasts(self) -> bool:
        now = time.monotonic()
        self._end = now + self.seconds if self._end is None else self._end
        self.ran_out = now >= self._end
        return not self.ran_out

    @property
    def notes(self) -> list[str]:
        note = f"The search for causes stopped after {self.seconds:g} s; --search-time raises that."
        return [note] if self.ran_out else []
