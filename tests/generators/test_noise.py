import numpy as np
import torch
from scipy import stats

from synmorph.generators.noise import hashed_noise, normal_noise
from tests.tagged_gpu import TaggedGpu

CPU = torch.device("cpu")


def test_the_cpu_draws_the_noise_of_stored_datasets():
    assert torch.equal(normal_noise([3, 7], 99, CPU)[1], torch.randn(99, generator=torch.Generator().manual_seed(7)))


def test_hashed_noise_is_splitmix64():
    """Seed 0 mixes to state 0, from which these are the algorithm's first outputs."""
    outputs = np.array([0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F], np.uint64)
    np.testing.assert_allclose(hashed_noise([0], 3, CPU)[0], stats.norm.ppf(outputs / 2**64), atol=1e-4)


def test_hashed_noise_is_normal_and_independent_of_neighbours_seeds_and_batch():
    noise = hashed_noise([1, 2, 2**63 - 1], 200_000, CPU)
    assert noise.dtype == torch.float32 and noise.isfinite().all()
    assert stats.kstest(noise.flatten(), "norm").pvalue > 0.001
    series = np.vstack([noise, *(noise.roll(shift, 1) for shift in (1, 512))])
    assert np.abs(np.corrcoef(series) - np.eye(len(series))).max() < 0.01
    assert torch.equal(noise[1], hashed_noise([2], 200_000, CPU)[0])


def test_a_gpus_noise_is_computed_on_it():
    with TaggedGpu() as gpu:
        noise = normal_noise([5], 99, torch.device("cuda"))
        assert noise.is_cuda and gpu.operations
    assert torch.equal(noise, hashed_noise([5], 99, CPU))
