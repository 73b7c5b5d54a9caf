import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgcompress.formats.registry import EncodedFile
from imgcompress.image.picture import Picture
from imgcompress.metrics.registry import PSNR, SSIMULACRA2, Score
from imgcompress.search.parameter_search import Candidate, Search, SearchSpace
from imgcompress.search.root_finder import RootFinder
from imgcompress.search.sampling import sample_tiles
from imgcompress.search.target import Measurement, Target

REFERENCE = Picture(np.zeros((4, 4, 1), np.float32))


def find_root(function, step_count, **options):
    root_finder = RootFinder(35, 0, 100, **options)
    positions = [root_finder.position]
    while len(positions) <= step_count and root_finder.step(function(positions[-1])):
        positions.append(root_finder.position)
    return positions


def make_space(size_factor, positions, **options):
    """An encoder whose PSNR is its parameter, and whose size doubles every 5 dB."""

    def encode(psnr):
        positions.append(psnr)
        picture = Picture(np.full((4, 4, 1), 10 ** (-psnr / 20), np.float32))
        return Candidate(
            size_factor, EncodedFile(bytes(int(size_factor * 2 ** (psnr / 5))), picture)
        )

    return SearchSpace(encode, 10, 60, start=30, **options)


@given(st.floats(20, 50), st.floats(0.3, 3), st.floats(0, 0.02))
def test_convergence_on_a_smooth_function(root, slope, curvature):
    positions = find_root(lambda x: slope * (x - root) + curvature * (x - root) ** 3, 14)
    assert min(abs(position - root) for position in positions) < 0.05


@pytest.mark.parametrize(("root", "expected"), [(-20, 0), (150, 100)])
def test_the_search_stops_at_a_bound(root, expected):
    assert find_root(lambda x: x - root, 10) == [35, expected]


@given(st.floats(25, 45))
def test_a_step_function_is_bracketed_to_its_resolution(threshold):
    positions = find_root(lambda x: math.floor(x - threshold) + 0.5, 30, resolution=1)
    assert len(positions) < 10
    assert min(position for position in positions if position >= threshold) < threshold + 2


def test_a_search_meets_its_target_within_the_tolerance():
    search = Search(Target(min_scores={PSNR: 41}), REFERENCE)
    search.search_parameter(make_space(10, []))
    assert 41 <= PSNR.bind(REFERENCE)(search.finish().file.picture) < 41.1


@pytest.mark.parametrize(("size_factor", "is_abandoned"), [(5, False), (100, True)])
def test_a_space_is_abandoned_only_if_it_cannot_win(size_factor, is_abandoned):
    search, positions = Search(Target(min_scores={PSNR: 33}), REFERENCE), []
    search.search_parameter(make_space(10, []))
    search.search_parameter(make_space(size_factor, positions, may_abandon=True))
    assert (len(positions) == 1, search.best.value) == (is_abandoned, min(size_factor, 10))


@pytest.mark.parametrize(("worst_score", "is_met"), [(71, True), (69, False)])
def test_no_frame_may_fall_ten_points_below_the_target(worst_score, is_met):
    measurement = Measurement(1, {SSIMULACRA2: Score(85, worst_score)})
    assert (Target(min_scores={SSIMULACRA2: 80}).compute_margin(measurement) >= 0) == is_met


def test_sampled_tiles_cover_the_picture_evenly():
    coordinates = np.dstack(np.indices((1500, 2000), np.uint16))
    sample = sample_tiles(Picture(coordinates), 400_000)
    assert 300_000 < sample.pixel_count <= 400_000
    assert sample.samples.mean(axis=(0, 1)) == pytest.approx((750, 1000), rel=0.08)
