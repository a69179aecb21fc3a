"""Running the chain over many frames, and keeping the record."""
