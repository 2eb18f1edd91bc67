"""Every score, each defined once."""
