"""The generator, its weight files, the classic baselines and the haze index."""
