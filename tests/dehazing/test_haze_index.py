import numpy as np

from hazewatch.dehazing.haze_index import FOG, judge_haze


def field(sky):
    """A colourless thumbnail that darkens from the horizon down."""
    rows = np.interp(np.arange(256), [100, 200], [sky, 60]).astype(np.uint8)
    return np.tile(rows[:, None, None], (1, 256, 3))


def test_colourless_fog_by_day_is_corrected_over_dark_ground():
    haze = judge_haze(field(sky=170))
    assert haze.monochrome and haze.index > FOG and haze.strength == 1


def test_night_mode_is_taken_neither_for_fog_nor_for_clear_air():
    assert judge_haze(field(sky=90)).index is None
    lamps_among_trees = field(sky=170)
    lamps_among_trees[110:140] = np.where(np.arange(256) % 16 < 4, 255, 20)[:, None]
    assert judge_haze(lamps_among_trees).index is None


def test_correction_of_colourless_fog_fades_in_at_dawn():
    strengths = [judge_haze(field(sky)).strength for sky in range(90, 170, 2)]
    assert strengths == sorted(strengths) and (strengths[0], strengths[-1]) == (0, 1)
    assert np.diff(strengths).max() < 0.1
