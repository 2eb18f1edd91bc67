"""Brings the contents of older model files and checkpoints up to the current version."""

import numpy as np

from hamsi.io.contents import Contents


def migrate(contents: Contents, kind: str, version: int) -> None:
    """Change, in place, what a file of this kind and version holds."""
    if version == 1 and kind == "checkpoint":
        contents.facts["heading"]["first_version"] = 1
        contents.facts["state"] = contents.facts.pop("standing")
    elif version == 1 and contents.facts["estimator"] == "MatrixFactorization":
        contents.facts["parameters"]["mean_rating"] = contents.facts["parameters"]["mean"]
        if "seen_counts" in contents.arrays:
            _give_roles_to_seen_items(contents)


def _give_roles_to_seen_items(contents: Contents) -> None:
    """Count all of a factorization's seen items as trained on, since version 1 had no roles.

    They lack the validation data that was given apart, and the data before a warm start. The
    report's hashes tell whether there was any: a plain fit left one, and a held-out fraction three.
    """
    counts = contents.arrays["seen_counts"]
    contents.arrays["seen_counts"] = np.stack([counts, 0 * counts, 0 * counts], axis=-1)
    report = contents.facts["report"] or {}
    hashes = len(report.get("used_data", ()))
    was_drawn = "at random, by a hash" in (report.get("validation_data") or "")
    contents.facts["parameters"]["seen_is_complete"] = hashes == 1 or (hashes == 3 and was_drawn)
