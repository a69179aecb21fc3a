import json

import pytest
import torch
from safetensors.torch import save_file
from samples import put
from torch import nn

from hazewatch.dehazing.generator import Generator, Merge
from hazewatch.dehazing.weights import open_weights, save_weights
from hazewatch.errors import HazewatchError
from hazewatch.training.discriminators import Discriminators


def layers(*modules):
    convolutions = (m for module in modules for m in module.modules() if isinstance(m, nn.Conv2d))
    return [(each.kernel_size[0], each.stride[0], each.padding[0]) for each in convolutions]


@pytest.mark.parametrize("preset", ["paper", "fast", "luma"])
def test_kernels_strides_and_padding_are_the_papers(preset):
    generator = Generator(preset, 4)
    decoder = generator.decoder
    assert layers(generator.encoder) == [(7, 1, 3), (4, 2, 1), (4, 2, 1)] + [(1, 1, 0)] * 8
    expected = [(3, 1, 1)] * 8 + [(5, 1, 2), (5, 1, 2), (7, 1, 3)]
    assert layers(decoder.blocks, decoder.stages, decoder.last) == expected
    assert [stage[0].in_channels for stage in decoder.stages] == [16 + 8, 8 + 4]  # with the skips


def test_merging_is_upsampling_joining_and_convolving():
    torch.manual_seed(0)
    merge, coarse, skipped = Merge(3), torch.randn(2, 6, 5, 7), torch.randn(2, 3, 10, 14)
    joined = torch.cat([nn.Upsample(scale_factor=2)(coarse), skipped], dim=1)
    assert torch.allclose(merge(coarse, skipped), nn.Sequential(*merge)(joined), atol=1e-5)


def test_three_discriminators_see_a_pooled_pyramid():
    discriminators, seen = Discriminators(4), []
    for each in discriminators.scales:
        assert layers(each) == [(3, 2, 1)] * 4 + [(1, 1, 0)]
        each.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    stripes = torch.tensor([0.0, 1.0]).repeat(1, 3, 256, 128)
    discriminators(stripes)
    assert [each.shape[-1] for each in seen] == [256, 128, 64]
    assert seen[1].abs().max() == 0  # black and white average to mid-grey


@pytest.mark.parametrize("preset", ["paper", "fast", "luma"])
def test_an_untrained_generator_is_the_identity_at_any_size(preset):
    image = torch.rand(2, 3, 37, 50)
    assert torch.allclose(Generator(preset, 4)(image), image, atol=1e-6)


def test_weights_carry_their_architecture(tmp_path):
    generator = Generator("luma", 6, texture=True)
    save_weights(generator, tmp_path / "a.safetensors")
    loaded = open_weights("a.safetensors").load()
    assert (loaded.preset, loaded.width, loaded.texture) == ("luma", 6, True)
    assert all(map(torch.equal, loaded.parameters(), generator.parameters(), strict=True))


def test_foreign_and_future_weights_are_named(tmp_path):
    put(tmp_path / "junk", "not weights")
    save_file({"a": torch.zeros(1)}, "foreign")
    save_file({"a": torch.zeros(1)}, "future", {"hazewatch": json.dumps({"format": 99})})
    for name, cause in {"junk": "not a weights", "foreign": "not a", "future": "newer"}.items():
        with pytest.raises(HazewatchError, match=f"{name}: .*{cause}"):
            open_weights(name)
