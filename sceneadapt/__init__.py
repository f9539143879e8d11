"""Networks, adaptation methods, the training loop and evaluation."""
