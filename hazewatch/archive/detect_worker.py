"""Finding the objects in each image, video and scene."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from hazewatch.archive.chain import Chain, Picture
from hazewatch.archive.records import Detecting, FileRecord, ObjectRecord, Setup
from hazewatch.archive.worker import Worker, describe
from hazewatch.dehazing.dehazer import Plan, open_dehazer
from hazewatch.detection.detections import Detections
from hazewatch.detection.drawing import draw
from hazewatch.detection.loading import open_detector
from hazewatch.errors import FrameError
from hazewatch.files import replacing, write_whole
from hazewatch.frames.decoding import Frame, read_frame
from hazewatch.frames.encoding import encode_jpeg, encode_like
from hazewatch.frames.finding import IMAGE_SUFFIXES, Found
from hazewatch.frames.scenes import open_scene
from hazewatch.scoring.comparison import SCORING_CONFIDENCE
lazy from hazewatch.archive.video_detection import Moment, VideoDetection
lazy from hazewatch.frames.video import Video

Result = tuple[Plan, Detections, dict[str, bytes]]  # the last is for scoring, by fingerprint


class DetectWorker(Worker):
    def __init__(self, setup: Setup, job: Detecting) -> None:
        super().__init__(setup)
        self.job = job
        self.chain = Chain(
            open_detector(job.detector, setup.device, job.size), job.classes, job.tile
        )
        self.long_side = self.chain.long_side
        self._rivals = {
            method.fingerprint: open_dehazer(method.name, setup.device)
            for method in job.compared
            if method.fingerprint != setup.dehazer.fingerprint
        }

    def _images(self, images: list[tuple[Found, Frame]]) -> Iterator[FileRecord]:
        pictures = [self.chain.reduced(Picture.of_frame(frame)) for _, frame in images]
        for (file, frame), picture, (plan, found, candidates) in zip(
            images, pictures, self._detect(pictures), strict=True
        ):
            captured_at = self.setup.conventions.captured_at(file.name, frame.exif)
            record = describe((frame.width, frame.height), captured_at, plan, _objects(found))
            try:
                self._write_labels(file, picture, found)
                self._draw_image(file, plan, found)
                yield FileRecord(file, [record], candidates=candidates)
            except FrameError as error:
                yield self.failure(file, error)

    def _detect(self, pictures: list[Picture]) -> list[Result]:
        thumbnails = [picture.thumbnail for picture in pictures]
        plans = self.dehazer.plan(thumbnails)
        if not self.job.compared:
            found = self.chain.detect(pictures, self.dehazer, plans, self.job.confidence)
            return [(plan, objects, {}) for plan, objects in zip(plans, found, strict=True)]
        ours = self.setup.dehazer.fingerprint
        variants = {ours: self.chain.detect(pictures, self.dehazer, plans, SCORING_CONFIDENCE)}
        for key, rival in self._rivals.items():
            # A frame that both leave alone need not be looked at twice.
            theirs = rival.plan(thumbnails)
            changed = [n for n, plan in enumerate(plans) if plan.strength or theirs[n].strength]
            found = self.chain.detect(
                [pictures[n] for n in changed],
                rival,
                [theirs[n] for n in changed],
                SCORING_CONFIDENCE,
            )
            anew = dict(zip(changed, found, strict=True))
            variants[key] = [anew.get(n, same) for n, same in enumerate(variants[ours])]
        return [
            (
                plan,
                variants[ours][number].above(self.job.confidence),
                {key: found[number].packed() for key, found in variants.items()},
            )
            for number, plan in enumerate(plans)
        ]

    def _scene(self, file: Found) -> FileRecord:
        with open_scene(self.setup.root / file.name, self.setup.bands) as scene:
            picture = Picture(scene.overview, scene.width, scene.height, scene.read)
            [(plan, found, candidates)] = self._detect([self.chain.reduced(picture)])
            rings = scene.longitudes_and_latitudes(found.outlines().reshape(-1, 2))
        self._write_labels(file, picture, found)
        if self.job.draw:
            scale = len(picture.pixels) / picture.height
            drawn = draw(self.dehazer.apply(plan, picture.pixels), found.moved((scale, scale)))
            write_whole(self.target("drawn", f"{file.name}.jpg"), encode_jpeg(drawn))
        captured_at = self.setup.conventions.captured_at(file.name)
        frame = describe((picture.width, picture.height), captured_at, plan, _objects(found, rings))
        return FileRecord(file, [frame], candidates=candidates)

    def _video(self, file: Found) -> FileRecord:
        video, spool = Video(self.setup.root / file.name), self.spool(file)
        start = self.setup.conventions.captured_at(file.name, created=video.created)

        def report(at: Moment, found: Detections) -> None:
            size = at.picture.width, at.picture.height
            keep(describe(size, start, at.plan, _objects(found), at.number, at.seconds))

        detection = VideoDetection(video, self.chain, self.dehazer, self.job, report)
        with spool.filling() as keep:
            if self.job.draw:
                with replacing(self.target("drawn", file.name)) as partial:
                    detection.run_and_draw(partial)
            else:
                detection.run()
        return FileRecord(file, spool)

    def _draw_image(self, file: Found, plan: Plan, found: Detections) -> None:
        if self.job.draw:
            frame = read_frame(self.setup.root / file.name)
            drawn = draw(self.dehazer.apply(plan, frame.pixels), found)
            in_colour = replace(frame, grey=False, alpha=None, profile=None, exif=Image.Exif())
            write_whole(self.target("drawn", file.name), encode_like(in_colour, drawn))

    def _write_labels(self, file: Found, picture: Picture, found: Detections) -> None:
        if not self.job.yolo:
            return
        shares = found.moved((1 / picture.width, 1 / picture.height))
        low, high = shares.boxes[:, :2], shares.boxes[:, 2:]
        rows = (
            np.hstack([(low + high) / 2, high - low]) if shares.corners is None else shares.corners
        )
        lines = (
            f"{self.chain.detector.classes.index(name)} {' '.join(f'{n:.6f}' for n in row.flat)}\n"
            for name, row in zip(found.classes, rows, strict=True)
        )
        path = self.setup.root / file.name
        twins = (path.with_suffix(each) for s in IMAGE_SUFFIXES for each in (s, s.upper()))
        shares_stem = any(twin.exists() and not twin.samefile(path) for twin in twins)
        stem = file.name if shares_stem else file.name.rpartition(".")[0]
        write_whole(self.target("labels", f"{stem}.txt"), "".join(lines))


def _objects(found: Detections, rings: np.ndarray | None = None) -> list[ObjectRecord]:
    corners: list[str | None] = [None] * len(found)
    places = corners.copy()
    if found.corners is not None:
        corners = [" ".join(f"{value:.1f}" for value in each.flat) for each in found.corners]
    if rings is not None:
        places = [json.dumps(ring) for ring in rings.round(8).reshape(-1, 4, 2).tolist()]
    confidences = found.confidences.astype(float).round(4).tolist()
    boxes = found.boxes.astype(float).round(1).T.tolist()
    return list(map(ObjectRecord, found.classes, confidences, *boxes, corners, places, strict=True))
