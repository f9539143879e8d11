"""Training on the target's labels (FT in the SceneAdapt paper): the upper reference.

It starts from the same weights as source-only. The target takes the place of the sources, which
only decide the taxonomy.
"""

from sceneadapt.methods.base import Method


class FineTune(Method):
    target_use = "labels"
