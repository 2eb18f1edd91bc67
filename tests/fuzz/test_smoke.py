"""Keeps the fuzzer's seeds, mutations and targets in working order."""

from random import Random

import pytest

from fuzz import mutations, seeds, targets


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["ratings", "tables", "models", "checkpoints"])
def test_each_seed_is_accepted_and_a_mutant_is_handled(tmp_path, monkeypatch, name):
    monkeypatch.setattr(targets, "choose", lambda options, path: options[0])
    target, path, random = getattr(targets, name), tmp_path / "file", Random(0)
    for seed in getattr(seeds, name)():
        path.write_bytes(seed)
        assert target(path), seed
        path.write_bytes(mutations.mutate(seed, random))
        target(path)
