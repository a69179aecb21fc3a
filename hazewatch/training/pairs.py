"""Square hazy crops with their targets, if any, from each kind of set."""

from dataclasses import dataclass

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training import augmentation
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.datasets import Dataset, Loader, Scene, choose
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import Atmosphere, Random, add_plume, draw_haze
from hazewatch.training.transplants import drifted, measure_haze, with_wisps

_LEVELS = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class Pairs:
    datasets: list[Dataset]  # they lend each other scenes
    load: Loader
    settings: TrainSettings

    def draw(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        options = dataset.settings
        if scene.hazy:
            hazy, clear = self._real_pair(dataset, scene, random, vary)
        elif options.road and scene.clear and scene.labels and scene.labels.classes:
            hazy, clear = self._road_pair(self.load(scene.clear), scene.labels, random)
        else:
            clear = self._clear_scene(dataset, scene, random, vary)
            if random.random() < (options.unhazed if vary else options.unhazed == 1):
                return [clear, clear]
            hazy, clear = self._veiled(clear, draw_haze(random, self.settings.haze))
        if vary and random.random() < options.dusk:
            hazy, clear = augmentation.at_dusk([hazy, clear], random)
        return [hazy, with_even_contrast(clear) if self.settings.contrast else clear]

    def unpaired(self, dataset: Dataset, scene: Scene, random: Random) -> Pixels:
        """Real fog with no clear twin."""
        [fog] = self._crops(dataset, scene, random, vary=True)
        if random.random() < 0.3:
            fog = augmentation.further_away(fog, random)
        if random.random() < dataset.settings.dusk:
            [fog] = augmentation.at_dusk([fog], random)
        return fog

    def _real_pair(
        self, dataset: Dataset, scene: Scene, random: Random, vary: bool
    ) -> list[Pixels]:
        crops = self._crops(dataset, scene, random, vary)
        if not scene.clear:
            [fog], thicker = crops, vary and random.random() < 0.5
            return [augmentation.further_away(fog, random) if thicker else fog, fog]
        if vary and random.random() < dataset.settings.transplant:
            crops = self._transplanted(dataset, crops, random)
        # Scaling the veil gives the same scene under thinner or thicker haze.
        veil = random.uniform(0.8, 1.2) if vary else 1
        return [cv2.addWeighted(crops[0], veil, crops[1], 1 - veil, 0), crops[1]]

    def _clear_scene(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> Pixels:
        [clear] = self._crops(dataset, scene, random, vary)
        if vary:
            curve = 255 * _LEVELS ** random.uniform(0.8, 1.25)
            clear = cv2.LUT(clear, curve.round().astype(np.uint8))
        smoky = self.settings.haze == "ground" and random.random() < 0.3
        return add_plume(clear, random) if smoky else clear

    def _road_pair(self, clear: Pixels, labels: Labels, random: Random) -> list[Pixels]:
        [clear], labels = augmentation.around_an_object([clear], labels, random)
        clear = cv2.resize(clear, [self.settings.size] * 2)
        if labels.classes and random.random() < 0.8:
            return self._veiled(clear, draw_road_fog(random, labels))
        return self._veiled(clear, draw_haze(random, self.settings.haze))

    def _veiled(self, clear: Pixels, haze: Atmosphere) -> list[Pixels]:
        return [haze.veil(clear), haze.veil(clear, self.settings.max_gain)]

    def _crops(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        """The scene's images, squeezed square."""
        images = [self.load(path) for path in scene.paths]
        size, upright = self.settings.size, self.settings.haze == "ground"
        if not vary:
            return [cv2.resize(each, (size, size)) for each in images]
        return augmentation.vary(images, size, random, upright, dataset.settings.scarce)

    def _transplanted(self, dataset: Dataset, pair: list[Pixels], random: Random) -> list[Pixels]:
        """Another scene, under the haze of this pair."""
        scarce, donors = dataset.settings.scarce, [d for d in self.datasets if d.settings.clear]
        # A scarce set always borrows from all, or its own few scenes would be learnt by heart.
        if not scarce and random.random() < 0.5:
            donors = [dataset]
        clear = self._crops(*choose(donors, 1, random)[0], random, vary=True)[-1]
        haze = measure_haze(*pair)
        if scarce:
            haze = drifted(haze, random)
        if dataset.settings.wisps:
            haze = with_wisps(haze, random)
        return [haze.apply(clear), clear]
