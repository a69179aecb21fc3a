import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import RedCars

from hazewatch.archive.chain import Chain, Picture
from hazewatch.dehazing.dehazer import Dehazer, Plan
from hazewatch.detection.tiling import tiles_of


def detect_tiled(width, height, boxes):
    pixels = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right, 0] = 255
    chain = Chain(RedCars(), None, tile=True)
    [objects] = chain.detect([Picture.of(pixels)], Dehazer(), [Plan(None, 0)], 0.25)
    return sorted(map(tuple, objects.boxes.astype(int).tolist()))


@given(st.integers(1, 900), st.integers(1, 900))
def test_tiles_cover_the_scene_and_stay_inside_it(width, height):
    covered = np.zeros((height, width), bool)
    for tile in tiles_of(width, height, 160):
        part = covered[tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]
        assert part.shape == (tile.height, tile.width)
        part[:] = True
    assert covered.all()


@given(st.integers(0, 10_000), st.sampled_from([30, 60, 110]))
def test_every_object_is_counted_once(seed, pitch):
    random, boxes = np.random.default_rng(seed), []
    for x in range(0, 600 - pitch, pitch):
        for y in range(0, 450 - pitch, pitch):
            left, top = (random.integers(1, pitch // 4, 2) + np.array([x, y])).tolist()
            width, height = random.integers(8, pitch * 3 // 4, 2).tolist()
            boxes.append((left, top, left + width, top + height))
    assert detect_tiled(600, 450, boxes) == sorted(boxes)


def test_an_object_larger_than_a_tile_is_put_together():
    boxes = [(30, 40, 520, 300), (40, 330, 560, 350)]
    assert detect_tiled(600, 450, boxes) == boxes
