"""A slow reference decoder that follows docs/format.md and shares no code with the package."""

import struct
from bisect import bisect_left, bisect_right
from itertools import accumulate, product

import numpy as np
from scipy.fft import dct, idct
from scipy.linalg import block_diag

RAW_BITS = [max(token // 2 - 1, 0) for token in range(48)]
BASES = [0, *accumulate(1 << bits for bits in RAW_BITS)]
THRESHOLDS = [((4 + i) << octave) >> 1 for octave in range(34) for i in range(3)]
CONTEXT_WEIGHTS = {
    (0, 1, 0): 12,
    (0, 0, 1): 12,
    (1, 0, 0): 6,
    (2, 0, 0): 6,
    (0, 2, 0): 3,
    (0, 0, 2): 3,
    (0, 1, 1): 3,
    (0, 1, -1): 3,
}


class AdaptiveModel(dict):
    """Maps a context to its token counts."""

    def __missing__(self, context):
        mean = THRESHOLDS[context]
        scale = 5 * mean + 3 * 4096
        survival = [1 << 20]
        for token in range(48):
            decay = (scale << 20) // (scale + (BASES[token + 1] - 1) * 4096)
            probability = (mean << 20) // (mean + 4096)
            for _ in range(6):
                probability = probability * decay >> 20
            survival.append(probability)
        self[context] = [((survival[t] - survival[t + 1]) >> 5) + 1 for t in range(48)]
        return self[context]


class AnsStream:
    def __init__(self, data):
        self.words = np.frombuffer(data, "<u4").tolist()
        self.state = self.words.pop() << 32 | self.words.pop()

    def advance_state(self, start, frequency):
        self.state = (self.state >> 24) * frequency + self.state % 2**24 - start
        if self.state < 2**32:
            self.state = self.state << 32 | self.words.pop()

    def read_bits(self, width):
        frequency = 2 ** (24 - width)
        symbol = self.state % 2**24 // frequency
        self.advance_state(symbol * frequency, frequency)
        return symbol

    def read_token(self, counts):
        frequencies = [count * (2**24 - 48) // sum(counts) + 1 for count in counts]
        frequencies[0] += 2**24 - sum(frequencies)
        starts = [0, *accumulate(frequencies)]
        token = bisect_right(starts, self.state % 2**24) - 1
        self.advance_state(starts[token], frequencies[token])
        return token

    def read_value(self, token):
        if token == 0:
            return 0
        raw = self.read_bits(RAW_BITS[token] + 1)
        return (BASES[token] + (raw >> 1)) * (-1) ** (raw & 1)

    def read_integers(self, contexts, model, max_token):
        tokens = [self.read_token(model[context][: max_token + 1]) for context in contexts]
        for context, token in zip(contexts, tokens, strict=True):
            model[context][token] += 256
        for context in model:
            while sum(model[context]) > 2**26:
                model[context] = [(count + 1) >> 1 for count in model[context]]
        return [self.read_value(token) for token in tokens]

    def read_array(self, length):
        contexts = [self.read_bits(7)] * length
        return np.array(self.read_integers(contexts, AdaptiveModel(), 47), int)


def decode(data):
    """The H×W×C colors of a file, without alpha."""
    assert data[:9] == bytes.fromhex("89 53 56 44 5A 0D 0A 1A 01")
    layout, channel_count, depth, width, height, _, step = struct.unpack_from("<3B3If", data, 9)
    offset = 28
    while data[offset : offset + 4] != b"DATA":
        offset += 8 + struct.unpack_from("<I", data, offset + 4)[0]
    stream = AnsStream(data[offset + 8 :][: struct.unpack_from("<I", data, offset + 4)[0]])
    samples = (decode_planes, decode_patches)[layout](stream, channel_count, height, width, step)
    assert (stream.words, stream.state) == ([], 2**32)
    return np.rint(samples.clip(0, 255) * (257 if depth == 16 else 1))


def read_subbands(stream, classes, class_count, context_subbands, model):
    width = classes.shape[1]
    subband_count = len(context_subbands)
    parents = [others[0][0] if others else subband_count for others in context_subbands]
    max_tokens = [*stream.read_array(subband_count), 0]
    for j in range(subband_count):
        max_tokens[j] += max_tokens[parents[j]]
    coded_subbands = [j for j in range(subband_count) if max_tokens[j]]
    deltas = stream.read_array(class_count * len(coded_subbands)).reshape(-1, class_count)
    scale_indices = np.zeros((subband_count + 1, class_count), int)
    for j, delta in zip(coded_subbands, deltas, strict=True):
        scale_indices[j] = delta + scale_indices[parents[j]]

    def sum_neighbors(grids):
        padded = np.pad(grids, ((0, 0), (width, width)))
        return sum(padded[:, width + d :][:, : classes.size] for d in (1, -1, width, -width))

    parities = np.indices(classes.shape).sum(axis=0).ravel() % 2
    values = np.zeros((subband_count, classes.size), int)
    stats = np.zeros((subband_count, 2, classes.size), int)
    for j in np.flatnonzero(scale_indices.any(axis=1)):
        colocated = np.zeros_like(stats[j])
        for other, weight in context_subbands[j]:
            colocated += weight * stats[other]
        sums = 200 + colocated + (sum_neighbors(colocated) >> 3)
        scales = scale_indices[j][classes.ravel()]
        for parity in (0, 1):
            actual, expected = sums + parity * 8 * sum_neighbors(stats[j])
            p = np.flatnonzero((parities == parity) & (scales > 0))
            mean = np.array(THRESHOLDS)[2 * scales[p]]
            contexts = [bisect_left(THRESHOLDS[:-1], x) for x in mean * actual[p] // expected[p]]
            values[j, p] = stream.read_integers(contexts, model, max_tokens[j])
            stats[j, 0, p] = np.minimum(np.abs(values[j, p]) * 2**20 // (mean + 2048), 16384)
            stats[j, 1, p] = mean * 256 // (mean + 2048)
    return values.reshape(subband_count, *classes.shape)


def decode_planes(stream, channel_count, height, width, step):
    context_subbands = [
        [(j - distance, 6) for distance in range(1, 7) if distance <= j]
        for j in range(stream.read_bits(23))
    ]
    rows, columns = np.indices((channel_count, height + width))
    classes = 2 * rows + (columns >= height)
    subbands = read_subbands(stream, classes, 2 * channel_count, context_subbands, AdaptiveModel())
    image = np.zeros((height, width, channel_count))
    for component in step * subbands:
        for channel, spectra in enumerate(component):
            left = idct(spectra[:height], norm="ortho")
            right = idct(spectra[height:], norm="ortho")
            singular_value = np.sqrt(np.linalg.norm(left) * np.linalg.norm(right))
            image[..., channel] += np.outer(left, right) / (singular_value or 1)
    return image


def decode_patches(stream, channel_count, height, width, step):
    n = 8 << stream.read_bits(1)
    color_axes = stream.read_array(channel_count**2).reshape(channel_count, -1)
    planes = stream.read_array(channel_count).reshape(-1, 1, 1)
    *filter_weights, offset = stream.read_array(12 * channel_count + 1)
    levels = []
    shape = (height, width)
    while not levels or shape != (1, 1):
        grid_shape = tuple(-(-side // n) for side in shape)
        levels.append((n, shape, grid_shape))
        n, shape = 4, grid_shape
    model = AdaptiveModel()
    for n, shape, grid_shape in reversed(levels):
        scan_order = [s for s in product(range(channel_count), range(n), range(n)) if any(s[1:])]
        scan_order.sort(key=lambda s: (s[1] + s[2] + 4 * (s[0] > 0), s[1], s[0]))
        coefficients = np.zeros((channel_count, grid_shape[0] * n, grid_shape[1] * n))
        coefficients[:, ::n, ::n] = planes
        subbands = read_level(stream, scan_order, grid_shape, model, offset)
        for (c, u, v), values in zip(scan_order, subbands, strict=True):
            coefficients[c, u::n, v::n] = values
        vertical, horizontal = (build_inverse_transform(n, count) for count in grid_shape)
        planes = (vertical @ coefficients @ horizontal.T)[:, : shape[0], : shape[1]]
    filter_weights = np.reshape(filter_weights, (channel_count, 12))
    filtered = list(map(apply_restoration_filter, planes, filter_weights, strict=True))
    return 128 + step * np.dstack(filtered) @ color_axes.T / 512


def read_level(stream, scan_order, grid_shape, model, reconstruction_offset):
    """The dequantized DCT coefficients of each subband."""
    cluster_count = stream.read_bits(3)
    rotation_counts = [stream.read_bits(9) for _ in range(cluster_count)]
    clusters = np.repeat(range(cluster_count), rotation_counts)
    rotation_fields = [stream.read_array(len(clusters)) if len(clusters) else [] for _ in range(3)]
    labels = np.zeros(grid_shape, int)
    if cluster_count > 1:
        label_model = AdaptiveModel()
        previous_row = np.zeros(grid_shape[1], int)
        for row in labels:
            row[:] = [
                2 * abs(x) - (x > 0)
                for x in stream.read_integers(32 + previous_row, label_model, 3)
            ]
            previous_row = row
    indices = {subband: j for j, subband in enumerate(scan_order)}
    context_subbands = [
        [
            (indices[c - dc, u - du, v - dv], weight)
            for (dc, du, dv), weight in CONTEXT_WEIGHTS.items()
            if (c - dc, u - du, v - dv) in indices
        ]
        for c, u, v in scan_order
    ]
    values = read_subbands(stream, labels, cluster_count, context_subbands, model)
    values = values + np.sign(values) * reconstruction_offset / 128
    for cluster, a, offset, angle in reversed(list(zip(clusters, *rotation_fields, strict=True))):
        mask = labels == cluster
        rotated = (values[a] + 1j * values[a + offset])[mask] * np.exp(1j * angle * np.pi / 64)
        values[a][mask], values[a + offset][mask] = rotated.real, rotated.imag
    return values


def build_inverse_transform(n, block_count):
    """The matrix of the 1-D inverse lapped transform of `block_count` blocks of `n` samples."""
    h = n // 2
    identity = np.eye(h)
    reversal = identity[::-1]
    centers = np.arange(h) + 0.5
    half_dct, full_dct = (dct(np.eye(side), axis=0, norm="ortho") for side in (h, n))
    dct_iv = np.sqrt(2 / h) * np.cos(np.pi / h * np.outer(centers, centers))
    dct_iv[0] *= 1.35
    butterfly = np.block([[identity, reversal], [reversal, -identity]]) / np.sqrt(2)
    odd_filter = reversal @ half_dct.T @ dct_iv @ reversal
    postfilter = np.linalg.inv(butterfly @ block_diag(identity, odd_filter) @ butterfly)
    norms = [
        np.linalg.norm([postfilter[:, h:] @ row[:h], postfilter[:, :h] @ row[h:]])
        for row in full_dct
    ]
    postfilters = block_diag(identity, *[postfilter] * (block_count - 1), identity)
    return postfilters @ block_diag(*[full_dct.T / norms] * block_count)


def apply_restoration_filter(plane, weights):
    padded = np.pad(plane, 2, "edge")
    filtered = plane.copy()
    taps = product([(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)], [0.15, 0.6])
    for weight, (offset, limit) in zip(weights, taps, strict=True):
        for sign in (1, -1):
            neighbors = np.roll(padded, sign * np.array(offset), (0, 1))[2:-2, 2:-2]
            filtered += weight / 128 * (neighbors - plane).clip(-limit, limit)
    return filtered
