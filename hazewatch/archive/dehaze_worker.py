"""Writing the dehazed copy of each image, video and scene."""

import contextlib
from collections.abc import Iterator

from hazewatch.archive.records import FileRecord
from hazewatch.archive.worker import Worker, describe
from hazewatch.dehazing.correction import Window
from hazewatch.dehazing.dehazer import Plan
from hazewatch.dehazing.smoothing import Smoother
from hazewatch.errors import FrameError
from hazewatch.files import copy_whole, replacing
from hazewatch.frames.decoding import Frame
from hazewatch.frames.encoding import encode_like
from hazewatch.frames.finding import Found
from hazewatch.frames.pixels import Pixels, thumbnail_of
from hazewatch.frames.scenes import open_scene, sidecars
lazy from hazewatch.frames.video import Video, VideoFrame


class DehazeWorker(Worker):
    def _images(self, images: list[tuple[Found, Frame]]) -> Iterator[FileRecord]:
        plans = self.dehazer.plan([thumbnail_of(frame.pixels) for _, frame in images])
        # Flushing the files together spares a wait for the disk after each.
        with contextlib.ExitStack() as unflushed:
            for (file, frame), plan in zip(images, plans, strict=True):
                try:
                    content = self._encoded(frame, plan)
                except FrameError as error:
                    yield self.failure(file, error)
                    continue
                unflushed.enter_context(replacing(self.target(file.name))).write_bytes(content)
                captured_at = self.setup.conventions.captured_at(file.name, frame.exif)
                yield FileRecord(file, [describe((frame.width, frame.height), captured_at, plan)])

    def _encoded(self, frame: Frame, plan: Plan) -> bytes:
        if not plan.strength:
            return frame.content
        return encode_like(frame, self.dehazer.apply(plan, frame.pixels, reuse=True))

    def _video(self, file: Found) -> FileRecord:
        video, smooth, spool = Video(self.setup.root / file.name), Smoother(), self.spool(file)
        start = self.setup.conventions.captured_at(file.name, created=video.created)
        changed = False

        def change(frame: VideoFrame) -> Pixels:
            nonlocal changed
            thumbnail = thumbnail_of(frame.pixels)
            plan = smooth(self.dehazer.plan([thumbnail])[0], thumbnail, frame.seconds)
            height, width = frame.pixels.shape[:2]
            keep(describe((width, height), start, plan, None, frame.number, frame.seconds))
            changed |= plan.strength > 0
            return self.dehazer.apply(plan, frame.pixels)

        with spool.filling() as keep, replacing(self.target(file.name)) as partial:
            video.rewrite(partial, change)
        if not changed:
            copy_whole(video.path, self.target(file.name))
        return FileRecord(file, spool)

    def _scene(self, file: Found) -> FileRecord:
        path, target = self.setup.root / file.name, self.target(file.name)
        with open_scene(path, self.setup.bands) as scene:
            size = scene.width, scene.height
            [plan] = self.dehazer.plan([thumbnail_of(scene.overview)])
            if correction := plan.correction:  # alone: a refiner's windows would not join

                def change(pixels: Pixels, left: int, top: int) -> Pixels:
                    return correction.apply(pixels, Window(left, top, *size))

                with replacing(target) as partial:
                    scene.rewrite(partial, change)
            elif plan.strength:
                raise FrameError(path, "this dehazer would leave seams in a GeoTIFF: use aerial")
            else:
                copy_whole(path, target)
        for each in sidecars(path):
            copy_whole(each, target.with_name(each.name))
        return FileRecord(
            file, [describe(size, self.setup.conventions.captured_at(file.name), plan)]
        )
