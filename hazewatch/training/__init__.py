"""Haze synthesis, datasets, discriminators, losses and the training loop."""
