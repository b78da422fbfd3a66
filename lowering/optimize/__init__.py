"""Passes on tensors that move work to where it is done least often."""
