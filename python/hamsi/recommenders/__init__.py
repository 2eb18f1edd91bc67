"""Models that list items for users."""
