import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import found

from hazewatch.scoring.average_precision import match
from hazewatch.scoring.bootstrap import weighted_map50
from hazewatch.scoring.comparing import ScoredFrame, compare
from hazewatch.scoring.labels.types import Labels


def box(number):
    return (20 * number, 0, 20 * number + 10, 10)


def cars(*numbers, ignored=()):
    return Labels.of([("car", box(n), n in ignored) for n in numbers], "test")


def test_a_case_worked_by_hand():
    # Hit, false alarm, hit: precision 1 up to recall 0.5 (51 points), then 2/3 (50 points).
    guesses = found(("car", 0.9, box(0)), ("car", 0.8, box(5)), ("Car", 0.1, box(1)))
    [scores] = match([cars(0, 1)], [guesses], ["car", "bus"]).values()
    assert scores.precisions[0].mean() == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert scores.precision_and_recall(0.25) == (0.5, 0.5)


def test_150_cars_in_a_frame_all_count():
    guesses = found(*(("car", 0.9, box(n)) for n in range(150)))
    assert match([cars(*range(150))], [guesses], ["car"])["car"].precisions.mean() == pytest.approx(
        1
    )


def test_an_ignored_region_is_neither_missed_nor_a_false_alarm():
    guesses = found(("car", 0.9, box(1)), ("car", 0.8, box(0)))
    scores = match([cars(0, 1, 2, ignored=(1, 2))], [guesses], ["car"])["car"]
    assert scores.precision_and_recall(0.25) == (1, 1)


def test_no_detections_score_zero():
    assert match([cars(0), cars()], [found(), found()], ["car"])["car"].precisions.max() == 0


@given(st.integers(0, 10_000))
def test_a_resample_scores_as_pycocotools_does_on_the_repeated_frames(seed):
    random = np.random.default_rng(seed)
    labels = [cars(*range(random.integers(1, 4))) for _ in range(6)]
    guesses = [
        found(*(("car", random.random(), box(n)) for n in random.integers(6, size=4)))
        for _ in labels
    ]
    drawn = random.integers(6, size=6)
    repeated = match([labels[i] for i in drawn], [guesses[i] for i in drawn], ["car"])["car"]
    weights = np.bincount(drawn, minlength=6).astype(np.float32)[None]
    ours = weighted_map50(match(labels, guesses, ["car"]), weights)
    assert ours[0] == pytest.approx(repeated.precisions[0].mean())


@pytest.mark.parametrize(
    ("raw_finds", "dehazed_finds", "sentence"),
    [
        (range(5), range(20), "Dehazing helps. mAP50 rises"),
        (range(20), range(5), "Dehazing hurts. mAP50 falls"),
        (range(10), range(9, 20), "Dehazing: too close to tell."),
    ],
)
def test_the_verdict_is_in_plain_words(raw_finds, dehazed_finds, sentence):
    frames = [ScoredFrame(f"{n}.jpg", cars(0), 0.8) for n in range(20)]
    variants = {
        name: [found(("car", 0.9, box(0))) if n in finds else found() for n in range(20)]
        for name, finds in (("raw", raw_finds), ("dehazed", dehazed_finds))
    }
    comparison = compare(frames, variants, ["car"], 0.25)
    assert comparison.sentence(comparison.variants[1]).startswith(sentence)
