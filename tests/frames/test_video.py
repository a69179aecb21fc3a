from fractions import Fraction

import av
import numpy as np
import pytest
from samples import aged, hazed, put, rows, scene, street

import hazewatch
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.frames.video import Video

TIMES = [0, 40, 80, 200, 240, 280, 600, 640, 680, 720]  # uneven, in milliseconds


def record(path, pictures, rotation=0, times=TIMES, title="", **options):
    with av.open(path, "w", options=options) as container:
        container.metadata["title"] = title
        codec = {".webm": "libvpx-vp9", ".avi": "mpeg4"}.get(path.suffix, "libx264")
        video = container.add_stream(codec, 25)
        video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
        video.set_display_rotation(rotation)
        if path.suffix != ".avi":
            video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        voice = {".mp4": "aac", ".mkv": "aac", ".mov": "pcm_alaw"}.get(path.suffix)
        sound = voice and container.add_stream(voice, 8000, layout="mono")
        for time, picture in zip(times, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if sound:
            tone = np.sin(np.arange(6000, dtype=np.float32))[None]
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate = 8000
            container.mux([*sound.encode(samples), *sound.encode()])
    return aged(path)


def sound_of(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0)]


def test_timing_rotation_and_sound_survive(tmp_path):
    source = record(tmp_path / "a.mp4", [hazed(scene())] * 10, rotation=90)
    hazewatch.dehaze(source, out="out")
    before, after = (list(Video(path).frames()) for path in (source, tmp_path / "out/a.mp4"))
    assert [round(1000 * frame.seconds) for frame in after] == TIMES
    assert after[0].pixels.shape == (160, 120, 3)
    assert np.corrcoef(after[0].pixels.ravel(), np.rot90(scene()).ravel())[0, 1] > 0.9
    assert after[0].pixels.std() > 1.5 * before[0].pixels.std()
    assert sound_of(tmp_path / "out/a.mp4") == sound_of(source)


@pytest.mark.parametrize("suffix", ["mkv", "webm", "avi", "mov"])
def test_each_container_keeps_its_frames(tmp_path, suffix):
    source = record(tmp_path / f"a.{suffix}", [hazed(scene())] * 5, times=range(0, 200, 40))
    hazewatch.dehaze(source, out="out")
    times = [frame.seconds for frame in Video(tmp_path / "out" / source.name).frames()]
    assert times == pytest.approx([0, 0.04, 0.08, 0.12, 0.16])


def test_a_title_that_is_not_utf_8_is_kept(tmp_path):
    whole = record(tmp_path / "whole.avi", [hazed(scene())] * 10, title="Br?cke").read_bytes()
    title = "Brücke".encode("latin-1")
    source = put(tmp_path / "a.avi", whole.replace(b"Br?cke", title))
    assert not hazewatch.dehaze(source, out="out").failed
    assert title in (tmp_path / "out/a.avi").read_bytes()


def test_a_clear_video_is_copied(tmp_path):
    source = record(tmp_path / "a.mp4", [scene()] * 10)
    hazewatch.dehaze(source, out="out")
    assert (tmp_path / "out/a.mp4").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("draw", [False, True])
def test_detections_have_times_and_follow_the_stride(tmp_path, red_cars, draw):
    source = record(tmp_path / "20260301_060000.mp4", [street(cars=1)[0]] * 10)
    hazewatch.detect(source, out="out", detector=red_cars, stride=3, draw=draw)
    detections = rows(tmp_path / "out/detections.csv")
    expected = [("0", "0.0"), ("3", "0.2"), ("6", "0.6"), ("9", "0.72")]
    assert [(row["frame"], row["seconds"]) for row in detections] == expected
    assert rows(tmp_path / "out/frames.csv")[2]["captured_at"] == "2026-03-01T06:00:00.600"
    if draw:
        assert len(list(Video(tmp_path / "out/drawn" / source.name).frames())) == 10


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_truncated_video_fails_and_leaves_no_output(tmp_path, options):
    pictures = [hazed(scene(seed)) for seed in range(10)]
    whole = record(tmp_path / "whole.mp4", pictures, **options).read_bytes()
    put(tmp_path / "in/a.mp4", whole[: len(whole) // 2])
    assert hazewatch.dehaze("in", out="out").failed == 1
    assert not (tmp_path / "out/a.mp4").exists()


def test_real_fog_does_not_flicker(data, tmp_path):
    source, dehazer = data / "fog-video/clip4.mp4", open_dehazer("view")
    assert hazewatch.dehaze(source, out="out").table("frames").dehazed.all()

    def flicker(path, change=lambda pixels: pixels):
        return np.abs(np.diff([change(each.pixels).mean() for each in Video(path).frames()])).mean()

    allowed = max(flicker(source, dehazer) / 2, 1.1 * flicker(source))
    assert flicker(tmp_path / "out/clip4.mp4") <= allowed


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_dropped_frames_and_a_late_start_are_not_damage(tmp_path, suffix):
    times = [time + 10_000 * (suffix == "mkv") for time in (0, 40, 3000, 3040)]
    source = record(tmp_path / f"a.{suffix}", [hazed(scene())] * 4, times=times)
    assert hazewatch.dehaze(source, out="out").failed == 0
    after = [frame.seconds for frame in Video(tmp_path / "out" / source.name).frames()]
    assert after == pytest.approx([0, 0.04, 3, 3.04])


def test_half_a_matroska_file_with_sound_fails(tmp_path):
    pictures = [hazed(scene(seed)) for seed in range(60)]
    whole = record(tmp_path / "whole.mkv", pictures, times=range(0, 12_000, 200)).read_bytes()
    assert hazewatch.dehaze(put(tmp_path / "a.mkv", whole[: len(whole) // 2]), out="out").failed


def test_a_cctv_clip_keeps_sound_that_mp4_does_not_allow(tmp_path):
    source = record(tmp_path / "a.mov", [hazed(scene())] * 10).rename(tmp_path / "a.mp4")
    assert hazewatch.dehaze(source, out="out").failed == 0
    assert b"".join(sound_of(tmp_path / "out/a.mp4")) == b"".join(sound_of(source))


def test_an_unknown_codec_fails_only_its_own_file(tmp_path):
    whole = record(tmp_path / "a.avi", [scene()] * 10).read_bytes()
    put(tmp_path / "in/good.avi", whole)
    put(tmp_path / "in/odd.avi", whole.replace(b"FMP4", b"ZZZ9"))
    assert hazewatch.dehaze("in", out="out").totals["processed"] == 1
