"""Grouped convolution and its two gradients."""
