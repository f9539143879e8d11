"""Where a remote simulator runs, and how it can fail."""

from dataclasses import dataclass

from sa_datasets.errors import SceneAdaptError


@dataclass(frozen=True)
class Server:
    host: str = "localhost"
    port: int = 2000
    timeout: float = 20.0  # seconds of silence after which it counts as lost
    wait: float = 600.0  # seconds for which a lost server may come back
    version: str | None = None  # the release to take it for, whatever it reports

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class ServerError(SceneAdaptError):
    """This server cannot record. Another one might."""


class ServerLostError(ServerError):
    """A fault that a fresh connection may mend."""
