"""What can be worked out about a camera's scene from its frames, without their labels."""
