"""Numbers that the networks share with the code that runs them, which does not import torch."""

SAMPLED_SIDE = 128  # the fast generator predicts a correction from this many rows and columns
PAPER_STRIDE = 4  # the paper's generator halves sizes twice
REFINER_STRIDE = 16  # and the refiner four times
PALING = 0.3  # the share of colour that the refiner takes: in fog, blotches mislead a detector
