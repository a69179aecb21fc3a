from itertools import islice

import pytest
import torch
from samples import save, scene

from hazewatch.settings import TrainingSet, TrainSettings
from hazewatch.training import feeding
from hazewatch.training.batches import Batches
from hazewatch.training.datasets import open_dataset

CPU = torch.device("cpu")


@pytest.mark.parametrize("processes", [0, 2])
def test_batches_come_in_order_whoever_makes_them(tmp_path, monkeypatch, processes):
    for number in range(4):
        save(tmp_path / f"clear/{number}.png", scene(number))
    images = open_dataset(TrainingSet(clear=tmp_path / "clear"), tmp_path / "out", [])
    batches = Batches([images], TrainSettings(batch=2))
    expected = [batches.draw(step, rank=1).on(CPU).hazy for step in range(7, 12)]
    monkeypatch.setattr(feeding, "_processes", lambda _: processes)
    with feeding.feeding(batches, 7, 1, CPU) as coming:
        fed = [batch.hazy for batch in islice(coming, 5)]
    assert torch.equal(torch.cat(fed), torch.cat(expected))
    assert not torch.equal(fed[0], fed[1])
