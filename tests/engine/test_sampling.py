import numpy as np
import pytest

from earmark.engine.messages import Sampling
from earmark.engine.pace import Pace
from earmark.engine.sampling import Sampler
from earmark.errors import EarmarkError

LOGITS = np.log(np.array([0.1, 0.5, 0.15, 0.25], np.float32))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1}, [0.1, 0.5, 0.15, 0.25]),
        ({"temperature": 0.5}, [0.01, 0.25, 0.0225, 0.0625]),
        ({"temperature": 1, "top_k": 2}, [0, 0.5, 0, 0.25]),
        ({"temperature": 1, "top_p": 0.8}, [0, 0.5, 0.15, 0.25]),
        ({"temperature": 1, "top_p": 0}, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_proportion(options, weights):
    sampler = Sampler(Sampling(seed=1, **options))
    counts = np.bincount([sampler.pick(LOGITS) for _ in range(4000)], minlength=4)
    assert counts / 4000 == pytest.approx(np.array(weights) / sum(weights), abs=0.025)


def test_a_seed_repeats_its_draws():
    def draws(seed):
        sampler = Sampler(Sampling(temperature=1, seed=seed))
        return [sampler.pick(LOGITS) for _ in range(30)]

    assert draws(1) == draws(1) != draws(2)


def test_logits_that_are_not_numbers_are_an_error():
    with pytest.raises(EarmarkError, match="not a number"):
        Sampler(Sampling()).pick(np.array([1, np.nan], np.float32))


def test_slices_aim_at_half_a_second_and_time_left_allows_for_depth():
    pace = Pace()
    for depth in range(0, 1000, 100):
        pace.record(depth, 100, 100 * (0.002 + (depth + 50) * 2e-6))
    assert (pace.slice(5000, 999), pace.slice(5000, 40), pace.slice(130, 999)) == (128, 40, 130)
    assert pace.seconds(1000, 3000) == pytest.approx(2000 * (0.002 + 2000 * 2e-6))


@pytest.mark.parametrize(("rate", "size"), [(5000, 256), (100, 128), (30, 56), (2, 16)])
def test_a_slow_model_gets_efficient_slices_as_far_as_stop_can_wait(rate, size):
    pace = Pace()
    pace.record(0, 100, 100 / rate)
    assert pace.slice(5000, 999) == size
