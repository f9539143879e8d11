"""No adaptation (NA in the SceneAdapt paper): the lower reference."""

from sceneadapt.methods.base import Method


class SourceOnly(Method):
    target_use = "none"
