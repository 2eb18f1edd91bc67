"""The one training loop, with its stopping rules and its report."""
