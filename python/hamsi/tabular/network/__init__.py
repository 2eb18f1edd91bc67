"""Fully connected networks with dropout."""
