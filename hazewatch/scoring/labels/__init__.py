"""One reader per label format, all yielding the same plain types."""
