"""Finding, decoding and writing images, video and large scenes."""
