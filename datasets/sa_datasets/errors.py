"""Errors meant for users. Each message gives the path or value, the cause and the fix."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class SceneAdaptError(Exception):
    """A fault that the user can mend. Commands print it without a traceback."""


class DamagedShardError(SceneAdaptError):
    """A shard's bytes are not those that were written."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> SceneAdaptError:
    """The error for a mistyped name, with the nearest valid one and all the others."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return SceneAdaptError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def differences(stored: Mapping[str, object], given: Mapping[str, object]) -> list[str]:
    """How two sets of settings differ, as phrases such as 'seed was 0, now 1'."""
    found = []
    for name in dict.fromkeys([*stored, *given]):
        before, now = stored.get(name), given.get(name)
        if isinstance(before, Mapping) and isinstance(now, Mapping):
            found += [f"{name}.{phrase}" for phrase in differences(before, now)]
        elif before != now:
            found.append(f"{name} was {before!r:.80}, now {now!r:.80}")
    return found
