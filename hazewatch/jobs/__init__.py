"""One module per command: settings in, files and a summary out."""
