"""What came of the trials of one kind of fault."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


class Failure(Exception):
    """The product broke a promise."""


@dataclass
class Tally:
    fault: str
    subject: str
    passed: Counter[str] = field(default_factory=Counter)  # by outcome
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def trial(self, circumstance: str) -> Iterator[None]:
        """Any exception in the block counts as a failure, and the trials go on."""
        try:
            yield
        except Exception as error:
            self.failures.append(f"{self.fault}, {self.subject}, {circumstance}: {error!r}")

    def row(self) -> tuple[object, ...]:
        outcomes = "; ".join(f"{count} {outcome}" for outcome, count in self.passed.most_common())
        trials = self.passed.total() + len(self.failures)
        return self.fault, self.subject, trials, len(self.failures), outcomes
