"""The parser, the reference trees, the distortion models and the merging of entries."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imgcompress as ic
from imgcompress.palette.constraints import LOCKED, MUST_BE_OPAQUE
from imgcompress.palette.lossy import bit_costs
from imgcompress.palette.lossy._reference_trees import propagate_weights
from imgcompress.palette.lossy._tokens import LOWPASS_DECAY, compute_error
from imgcompress.palette.lossy._trellis import SURVIVOR_COUNT, search_rows
from imgcompress.palette.lossy.layouts import (
    BLOCK_WEIGHTS,
    DISTANCE_COSTS,
    LITERAL,
    POINT,
    RUN,
    TARGET,
    TREE,
)
from imgcompress.palette.lossy.merging import PaletteMerger
from imgcompress.palette.lossy.reweighted_fit import refit_by_error_map
from imgcompress.palette.lossy.strip import PassSettings, Strip
from imgcompress.palette.lossy.weights import SquaredErrorModel, Ssimulacra2Model
from imgcompress.palette.quantizer import Quantizer

from .helpers import make_photo

GRAYS = np.column_stack([np.arange(0, 256, 17)] * 3 + [np.full(16, 255)]).astype(np.uint8)
MODELS = [SquaredErrorModel(1), Ssimulacra2Model()]


def parse_pixels(pixels, rd_lambda, colors=GRAYS, flags=0, indices=0, diffusion=0, model=MODELS[0]):
    shape = pixels.shape[:2]
    strip = Strip(
        pixels,
        np.full(shape, flags, np.uint8),
        model.compute_weights(pixels),
        diffusion,
        np.full(shape, indices, np.uint8),
        np.zeros(pixels[..., 0].size, np.uint16),
        bit_costs.create_initial_bit_costs(len(colors)),
    )
    palette = np.ascontiguousarray(model.to_points(colors, 4))
    codes = bit_costs.create_offset_codes(shape[1], 64)
    return strip.parse(PassSettings(model, palette, codes, 1 / rd_lambda, 0, 0))


def make_random_indices(height, width, seed=0):
    return np.random.default_rng(seed).integers(len(GRAYS), size=(height, width))


def test_a_tiny_lambda_gives_the_nearest_entries():
    indices = make_random_indices(9, 41)
    assert np.array_equal(parse_pixels(GRAYS[indices], 0.01).indices, indices)


def test_a_flat_row_is_one_literal_and_runs():
    strip = parse_pixels(np.full((1, 600, 3), 68, np.uint8), 10)
    assert (strip.indices == 4).all()
    assert strip.distances.tolist() == [LITERAL] + [RUN] * 599


@pytest.mark.parametrize("shift", [-3, 0, 5])
def test_a_shifted_row_is_matched(shift):
    row = make_random_indices(1, 60)[0]
    strip = parse_pixels(GRAYS[np.array([row, np.roll(row, shift)])], 1)
    assert (strip.distances[60:][8:-8] == 60 + shift).all()


def test_a_near_match_is_used_only_if_its_error_costs_less_than_the_bits():
    indices = np.repeat(make_random_indices(1, 60), 2, axis=0)
    indices[:, 30] = 5, 6
    exact, lossy = (parse_pixels(GRAYS[indices], rd_lambda).indices for rd_lambda in (5, 150))
    assert np.array_equal(exact, indices)
    assert np.array_equal(lossy[0], lossy[1])


@settings(max_examples=30)
@given(
    height=st.integers(1, 9),
    width=st.integers(1, 300),
    rd_lambda=st.floats(0.003, 20_000),
    model=st.sampled_from(MODELS),
)
def test_a_parse_is_decodable_and_keeps_locked_pixels(height, width, rd_lambda, model):
    indices = make_random_indices(height, width)
    is_locked = make_random_indices(height, width, seed=1) == 0
    strip = parse_pixels(GRAYS[indices], rd_lambda, GRAYS, is_locked * LOCKED, indices, 0, model)
    sources = np.arange(indices.size) - strip.distances
    assert sources.min() >= 0
    assert np.array_equal(strip.indices.ravel()[sources], strip.indices.ravel())
    assert np.array_equal(strip.indices[is_locked], indices[is_locked])


def test_an_opaque_pixel_takes_an_opaque_entry_at_any_color_error():
    colors = np.array([[200, 0, 0, 254], [0, 0, 200, 255]], np.uint8)
    pixels = np.full((4, 20, 4), (200, 0, 0, 255), np.uint8)
    assert (parse_pixels(pixels, 0.003, colors).indices == 0).all()
    assert (parse_pixels(pixels, 0.003, colors, MUST_BE_OPAQUE).indices == 1).all()


def test_diffusion_renders_a_tone_between_two_entries():
    pixels = np.full((60, 40, 3), 74, np.uint8)
    plain, diffused = (GRAYS[parse_pixels(pixels, 1, diffusion=d).indices, 0] for d in (0, 0.95))
    assert plain.mean() == 68
    assert diffused.mean() == pytest.approx(74, abs=1)


def test_the_recursive_lowpass_cost_equals_its_quadratic_form():
    errors = np.random.default_rng(0).normal(size=12)
    target, point = (
        np.zeros(1, TARGET).view(np.recarray)[0],
        np.zeros(1, POINT).view(np.recarray)[0],
    )
    target.luma_weight, target.lowpass_weight = 2, 3
    total = lowpass = 0
    for point.luma in errors:
        cost, lowpass = compute_error.py_func(target, point, lowpass)
        total += cost
    kernel = LOWPASS_DECAY ** np.abs(np.arange(12)[:, None] - np.arange(12))
    assert total == pytest.approx(2 * errors @ errors + 3 * errors @ kernel @ errors, rel=1e-5)


def test_weights_propagate_to_the_sources_of_matches_and_runs():
    points, weights, trees = np.zeros(4, POINT), np.ones((1, 1), BLOCK_WEIGHTS), np.zeros(4, TREE)
    points["luma"] = 10, 20, 30, 70
    distances = np.array([LITERAL, LITERAL, 2, RUN], np.uint16)
    propagate_weights(points, weights, distances, 2, np.float32(0.5), np.float32(1), trees)
    assert trees["luma_weight"].tolist() == [2, 1, 2, 1]
    assert trees["luma"].tolist() == [30, 20, 50, 70]


def test_frequent_symbols_cost_fewer_bits():
    indices = np.tile(np.array([7, 7, 7, 9], np.uint8), (50, 25))
    distances, lengths = np.zeros(indices.shape, np.uint16), np.ones(indices.shape, np.uint16)
    (costs,) = bit_costs.estimate_bit_costs(indices, distances, lengths)
    assert costs[9] == pytest.approx(2, abs=0.1)
    assert costs[7] < costs[9] < costs[8]
    assert len(costs) == DISTANCE_COSTS + 30


@pytest.mark.parametrize("width", [1, 100, 5000, 40_000])
def test_match_offsets_fit_the_window_and_the_state_index(width):
    codes = bit_costs.create_offset_codes(width, 16384)
    assert codes.size <= 16384
    assert codes.shape[1] == 1 or codes.shape[1] * (width + 1) <= 32768


@pytest.mark.parametrize("model", MODELS)
def test_a_model_converts_colors_both_ways(model):
    colors = np.random.default_rng(0).integers(256, size=(3000, 4), dtype=np.uint8)
    colors[:, 3] |= 1
    colors[:1000, :3] = np.random.default_rng(1).choice([0, 1, 255], (1000, 3))
    assert np.array_equal(model.to_colors(model.to_points(colors, 4)), colors)


def test_texture_masks_errors_and_an_edge_does_not():
    pixels = np.full((64, 192, 1), 100, np.uint8)
    pixels[:, 96:] = 180
    pixels[:, 160:] = np.random.default_rng(0).integers(100, 256, (64, 32, 1))
    luma, _, lowpass_fraction = Ssimulacra2Model().compute_weights(pixels)
    weights = (luma * (1 - lowpass_fraction))[8:-8].mean(axis=0)
    flat, edge, texture = weights[4], weights[47], weights[88]
    assert edge > flat > 3 * texture


def test_merging_keeps_a_rare_color_and_a_pinned_one():
    pixels = make_photo()[..., :1].repeat(3, axis=2)
    pixels[:3, :3] = 255, 0, 0
    pinned = np.array([[1, 2, 3, 255]], np.uint8)
    merger = PaletteMerger(Quantizer(pixels, pinned_colors=pinned).fit(256), MODELS[1], 2)
    counts = [merger.get_color_count(rd_lambda) for rd_lambda in (0, 10, 1000)]
    assert counts[0] > counts[1] > counts[2]
    colors = merger.create_palette(16).palette.colors.tolist()
    assert len(colors) == 16
    assert [255, 0, 0, 255] in colors
    assert [1, 2, 3, 255] in colors


def test_a_reweighted_fit_moves_entries_to_a_small_smooth_area():
    pixels = np.random.default_rng(0).integers(256, size=(256, 256, 1), dtype=np.uint8)
    pixels[:48] = np.linspace(60, 120, 256)[:, None]
    fitted = Quantizer(pixels, max_colors=24, model=MODELS[1]).fit(24)
    plain_score, refitted_score = (
        ic.ssimulacra2(pixels, palette.palette.colors[palette.nearest_indices, 0])
        for palette in (fitted, refit_by_error_map(fitted))
    )
    assert refitted_score > plain_score


@pytest.mark.parametrize(("weight", "expected"), [(10, [0, 1, 2, 4, 4]), (1, [0, 1, 2, 3, 4])])
def test_the_trellis_trades_error_for_cheap_differences(weight, expected):
    targets, centers = np.zeros((1, 5, 3), np.float32), np.zeros((3, 256), np.float32)
    targets[0, :, 0], centers[0] = [0, 1, 2, 4, 4], np.arange(256)
    weights, bits = np.zeros((1, 3), BLOCK_WEIGHTS), np.full(512, 9, np.float32)
    weights["luma"] = weight
    bits[256:259] = 2, 1, 3
    costs, survivors = np.zeros(256, np.int32), np.zeros((6, SURVIVOR_COUNT), np.int32)
    indices = np.zeros((1, 5), np.uint8)
    search_rows(targets, weights, centers, bits, costs, survivors, indices)
    assert indices[0, 1:].tolist() == expected[1:]
