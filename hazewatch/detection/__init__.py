"""Object detectors behind one small interface."""
