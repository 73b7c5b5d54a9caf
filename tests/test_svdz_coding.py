"""Unit tests of the .svdz entropy coder, context model and transforms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgcompress import CorruptFileError
from imgcompress.lowrank.svdz import lapped, pyramid, restoration_filter
from imgcompress.lowrank.svdz.context_model import SubbandContextModel
from imgcompress.lowrank.svdz.entropy_coder import EntropyDecoder, EntropyEncoder, SparseIntegers
from imgcompress.lowrank.svdz.entropy_model import (
    CONTEXT_THRESHOLDS,
    MAX_MAGNITUDE,
    AdaptiveModel,
    to_context_indices,
)

from . import spec_decoder

each_patch_size = pytest.mark.parametrize("patch_size", [4, 8, 16])


def encode_int_array(values):
    encoder = EntropyEncoder()
    encoder.write_int_array(np.array(values, np.int64))
    return encoder.to_bytes()


@given(st.lists(st.integers(-MAX_MAGNITUDE, MAX_MAGNITUDE) | st.integers(-5, 5), max_size=40))
def test_integers_round_trip_and_follow_the_specification(values):
    data = encode_int_array(values)
    decoder = EntropyDecoder(data)
    assert decoder.read_int_array(len(values)).tolist() == values
    decoder.check_end_of_stream()
    assert spec_decoder.AnsStream(data).read_array(len(values)).tolist() == values


@pytest.mark.parametrize("width", [1, 9, 23])
def test_raw_bits_round_trip_at_their_nominal_cost(width):
    values = np.random.default_rng(0).integers(0, 1 << width, 800)
    encoder = EntropyEncoder()
    encoder.write_bits(values, width)
    data = encoder.to_bytes()
    assert len(data) == pytest.approx(100 * width, abs=8)
    assert (EntropyDecoder(data).read_bits(800, width) == values).all()


def test_the_model_adapts_to_within_two_percent_of_the_entropy():
    probabilities = np.array([0.05, 0.1, 0.7, 0.1, 0.05])
    passes = np.random.default_rng(0).choice([-3, -2, 0, 2, 3], (200, 500), p=probabilities)
    encoder, model = EntropyEncoder(), AdaptiveModel()
    for values in passes:
        encoder.write_integers(SparseIntegers.from_dense(values), np.full(500, 30), model, 3)
    entropy_bytes = -probabilities @ np.log2(probabilities) * passes.size / 8
    assert len(encoder.to_bytes()) == pytest.approx(entropy_bytes, rel=0.02)


def test_frequencies_follow_the_specification_through_rescaling():
    rng = np.random.default_rng(0)
    model, counts = AdaptiveModel(), np.array(spec_decoder.AdaptiveModel()[20])
    for token_count in (10, 200_000, 100_000, 3, 900_000):
        tokens = rng.geometric(0.6, token_count).clip(max=48) - 1
        model.update_counts(np.full(token_count, 20), tokens)
        counts += 256 * np.bincount(tokens, minlength=48)
        while counts.sum() > 2**26:
            counts = (counts + 1) >> 1
        expected = counts[:10] * (2**24 - 48) // counts[:10].sum() + 1
        expected[0] += 2**24 - expected.sum()
        assert (model.compute_weights(9)[20] + 1).tolist() == expected.tolist()


def test_context_indices_are_exact_around_every_threshold():
    magnitudes = np.add.outer([0, *CONTEXT_THRESHOLDS, 2**45], [-1, -0.25, 0, 0.75, 1]).clip(0)
    expected = np.searchsorted(CONTEXT_THRESHOLDS[:-1], np.floor(magnitudes))
    assert (to_context_indices(magnitudes) == expected).all()


def test_a_stream_of_the_wrong_length_is_rejected():
    data = encode_int_array(range(50))
    with pytest.raises(CorruptFileError, match="ends before the last symbol"):
        EntropyDecoder(data).read_int_array(500)
    decoder = EntropyDecoder(data)
    decoder.read_bits(1, 7)
    with pytest.raises(CorruptFileError, match="continues after the last symbol"):
        decoder.check_end_of_stream()
    with pytest.raises(CorruptFileError, match=r"DATA\.length=7"):
        EntropyDecoder(data[:7])


@given(
    grid_shape=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    class_count=st.integers(1, 3),
    scale=st.sampled_from([0.3, 3, 60, 1e4, 1e6]),
    seed=st.integers(0, 100),
)
def test_subbands_round_trip_and_follow_the_specification(grid_shape, class_count, scale, seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(0, class_count, grid_shape)
    context_subbands = [[], [(0, 12)], [(1, 12), (0, 6)], [(2, 12), (1, 3)]]
    coefficients = np.rint(rng.laplace(0, scale, (4, classes.size))).astype(np.int32)
    context_model = SubbandContextModel(classes, class_count, context_subbands)
    encoder = EntropyEncoder()
    context_model.write_subbands(encoder, coefficients, AdaptiveModel())
    decoder = EntropyDecoder(data := encoder.to_bytes())
    parameters = context_model.read_parameters(decoder)
    decoded = context_model.read_coefficients(decoder, parameters, AdaptiveModel())
    assert (decoded == coefficients).all()
    stream, model = spec_decoder.AnsStream(data), spec_decoder.AdaptiveModel()
    reference = spec_decoder.read_subbands(stream, classes, class_count, context_subbands, model)
    assert (reference.reshape(4, -1) == coefficients).all()


@each_patch_size
@pytest.mark.parametrize("shape", [(1, 1), (5, 37), (48, 16), (33, 50)])
def test_the_lapped_transform_reconstructs_perfectly(patch_size, shape):
    plane = np.random.default_rng(0).uniform(-128, 128, shape).astype(np.float32)
    decoded = lapped.inverse_transform(lapped.forward_transform(plane, patch_size), patch_size)
    assert decoded[: shape[0], : shape[1]] == pytest.approx(plane, abs=1e-3)


@each_patch_size
def test_synthesis_functions_have_unit_norm_and_overlap_by_half_a_patch(patch_size):
    for frequency in range(patch_size):
        # Frequencies above the impulse's are omitted, which the transform treats as zeros.
        coefficients = np.zeros((frequency + 1, 1, 3, 3), np.float32)
        coefficients[frequency, 0, 1, 1] = 1
        function = lapped.inverse_transform(coefficients, patch_size)
        assert np.linalg.norm(function) == pytest.approx(1, abs=1e-5)
        support = np.flatnonzero(np.abs(function).max(axis=1) > 1e-7)
        assert (support[0], support[-1] + 1) == (patch_size // 2, 5 * patch_size // 2)


@each_patch_size
def test_a_constant_plane_has_only_dc_coefficients(patch_size):
    coefficients = lapped.forward_transform(np.full((40, 40), 100, np.float32), patch_size)
    assert coefficients[0, 0].min() > 100
    coefficients[0, 0] = 0
    assert np.abs(coefficients).max() < 1e-3


def test_strips_give_the_transform_of_the_whole_plane(monkeypatch):
    monkeypatch.setattr(pyramid, "_STRIP_PIXEL_COUNT", 1)
    planes = np.random.default_rng(0).uniform(-128, 128, (1, 150, 20)).astype(np.float32)
    geometry = pyramid.compute_pyramid_geometry(150, 20, 8)[0]
    level, dc_planes = pyramid.transform_level(lambda rows: planes[:, rows], geometry, 1)
    strips = level.split_strips()
    assert len(strips) == 3
    expected = lapped.forward_transform(planes[0], 8)[*level.bases.scan_order[:, 1:].T]
    assert level.coefficients == pytest.approx(expected.reshape(63, -1), abs=1e-3)
    decoded = np.vstack([level.reconstruct_rows(dc_planes, 0, rows)[0] for rows in strips])
    assert decoded == pytest.approx(planes[0], abs=1e-3)


def test_the_restoration_filter_follows_the_specification_and_its_fit_recovers_it():
    rng = np.random.default_rng(0)
    plane = rng.normal(0, 0.4, (300, 130)).astype(np.float32)
    weights = rng.integers(-30, 30, restoration_filter.TAP_COUNT)
    filtered = np.empty_like(plane)
    restoration_filter.apply_filter(plane, weights, filtered)
    assert np.abs(filtered - spec_decoder.apply_restoration_filter(plane, weights)).max() < 1e-5
    assert restoration_filter.fit_weights([(plane, filtered)]) == pytest.approx(weights, abs=0.5)
