"""Add Whisper's frame embeddings to packed shards of speech, and mark the words that recur.

    python -m benchmarks.corpus.speech_teacher SHARD_DIRECTORY

The detector's encoder is trained to predict the embeddings. Recurring words, found by comparing
the embeddings across speakers, become classes inside running speech. It is best run on a GPU.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import WhisperFeatureExtractor, WhisperModel

from protolab.backbones.devices import autocast_bfloat16, select_device
from protolab.detection.network.frontend import FRAME_LENGTH, FRAME_RATE, SAMPLE_RATE
from protolab.training.detector.bank import TEACHER_SIZE
from protolab.training.detector.shards import Clip, Shard, find_packed_shards, read_packed_shard

_WINDOW_LENGTH = 30 * SAMPLE_RATE
_LAYER_COUNT = 3
_SEGMENT_COUNT = 6
_BLOCK_FRAMES = 50
_NEIGHBOUR_COUNT = 12
_MIN_TAKE_COUNT = 4
_COSINE_TOLERANCE = 0.04
# For each length in frames, the number of recurring words to mark in an hour of speech.
_UNITS_PER_HOUR = {24: 150, 18: 350, 13: 350}


def _encode_shard(shard: Shard, encoder: nn.Module, device: torch.device) -> Tensor:
    """Return [windows, frames, d]: the last layers, less each window's mean."""
    samples = F.pad(shard.samples.to(device), (0, -len(shard.samples) % _WINDOW_LENGTH))
    spectrum = torch.fft.rfft(samples.view(-1, _WINDOW_LENGTH))
    windows = torch.fft.irfft(spectrum[:, : _WINDOW_LENGTH // 4 + 1]) / 2  # At 16 kHz
    features = WhisperFeatureExtractor()(
        list(windows.cpu().numpy()), sampling_rate=16_000, return_tensors="pt", device=str(device)
    ).input_features
    with autocast_bfloat16(device):
        layers = encoder(features.to(device), output_hidden_states=True).hidden_states
    stacked = torch.stack(layers[-_LAYER_COUNT:]).float()
    stacked = stacked - stacked.mean(2, keepdim=True)
    return (stacked / stacked.std((1, 2), keepdim=True)).mean(0)


@torch.no_grad()
def compute_teacher_frames(
    shards: list[Shard], encoder: nn.Module, device: torch.device
) -> list[Tensor]:
    """Return unit vectors [frames, `TEACHER_SIZE`] for each shard: partly whitened components."""
    encoded = [_encode_shard(shard, encoder, device) for shard in shards]
    position_means = torch.cat(encoded).mean(0)
    frames = [
        (windows - position_means).flatten(0, 1)[: len(shard.samples) // FRAME_LENGTH]
        for shard, windows in zip(shards, encoded, strict=True)
    ]
    speech = [part for shard, part in zip(shards, frames, strict=True) if shard.kind == "speech"]
    variances, directions = torch.linalg.eigh(torch.cat(speech or frames).T.cov().cpu())
    projection = (directions * variances.abs() ** -0.25)[:, -TEACHER_SIZE:].to(device)
    return [F.normalize(part @ projection) for part in frames]


def _describe_spans(frames: Tensor, length: int) -> Tensor:
    """Return [frames, `_SEGMENT_COUNT`, d]: the segment means of the span that starts at each."""
    spans = F.pad(frames, (0, 0, 0, length - 1)).unfold(0, length, 1)
    return F.adaptive_avg_pool1d(spans, _SEGMENT_COUNT).mT


def _find_neighbours(
    frames: Tensor, speakers: Tensor, anchors: Tensor, length: int
) -> Iterator[tuple[float, list[tuple[int, int]]]]:
    """Yield a score and the (start, length) of each anchor's matches by other speakers."""
    lengths = (round(length * 0.82), length, round(length * 1.22))
    keys = torch.stack([F.normalize(_describe_spans(frames, n).flatten(1)) for n in lengths], 1)
    keys = keys.half() if keys.is_cuda else keys
    block_speakers = speakers[_BLOCK_FRAMES // 2 :: _BLOCK_FRAMES]
    for chunk in anchors.split(1024):
        products = keys[chunk, 1] @ keys.flatten(0, 1).T
        cosines, offsets = products.unflatten(1, (-1, _BLOCK_FRAMES * len(lengths))).max(2)
        is_nearby = (
            chunk[:, None] // _BLOCK_FRAMES - torch.arange(cosines.shape[1]).to(chunk)
        ).abs() < 2
        cosines[is_nearby | (speakers[chunk, None] == block_speakers)] = -1
        # A match near a block's edge appears in both blocks; the better one is kept.
        cosines[cosines < F.max_pool1d(cosines, 3, 1, 1)] = -1
        cosines, blocks = cosines.topk(_NEIGHBOUR_COUNT)
        indices = blocks * _BLOCK_FRAMES * len(lengths) + offsets.gather(1, blocks)
        for anchor, row, values in zip(
            chunk.tolist(), indices.tolist(), cosines.tolist(), strict=True
        ):
            score = values[_MIN_TAKE_COUNT - 2]
            matches = [
                (index // len(lengths), lengths[index % len(lengths)])
                for index, cosine in zip(row, values, strict=True)
                if cosine >= score - _COSINE_TOLERANCE
            ]
            yield score, [(anchor, length), *matches]


def find_recurring_words(shards: list[Shard], teacher_frames: list[Tensor]) -> list[list[Clip]]:
    """Return the takes of recurring words in each shard of running speech."""
    frames = torch.cat(teacher_frames)
    frames = F.pad(frames, (0, 0, 0, -len(frames) % _BLOCK_FRAMES))
    speakers, loudness = torch.full((len(frames),), -1), torch.zeros(len(frames))
    origins: list[tuple[int, int]] = []  # For each frame, its shard and its index there
    speaker_numbers: dict[str, int] = {}
    for number, (shard, part) in enumerate(zip(shards, teacher_frames, strict=True)):
        energies = shard.samples[: len(part) * FRAME_LENGTH].view(len(part), -1).diff().std(1)
        for clip in shard.clips:
            first, last = int(clip.start * FRAME_RATE), min(len(part), int(clip.end * FRAME_RATE))
            span = slice(len(origins) + first, len(origins) + last)
            speakers[span] = speaker_numbers.setdefault(clip.label, len(speaker_numbers))
            loudness[span] = energies[first:last] / energies[first:last].mean()
        origins += [(number, index) for index in range(len(part))]
    units: dict[int, list[Clip]] = defaultdict(list)
    is_used = torch.zeros(len(frames), dtype=torch.bool).numpy()
    for length, hourly_count in _UNITS_PER_HOUR.items():
        is_audible = _describe_spans(loudness[:, None], length)[..., 0] > 0.2
        is_anchor = is_audible[:, 0] & is_audible[:, -1] & (is_audible.sum(1) >= _SEGMENT_COUNT - 1)
        anchors = is_anchor.nonzero()[::2, 0].to(frames.device)
        remaining = round(hourly_count * len(frames) / FRAME_RATE / 3600)
        groups = _find_neighbours(frames, speakers.to(frames.device), anchors, length)
        for _, takes in sorted(groups, reverse=True):
            if remaining == 0:
                break
            used_shares = [is_used[start : start + size].mean() for start, size in takes]
            if sum(used_shares) / len(takes) > 0.4:
                continue
            for start, size in takes:
                is_used[start : start + size] = True
                number, index = origins[min(start, len(origins) - 1)]
                label = f"{length}-{remaining:04}"
                units[number].append(Clip(index / FRAME_RATE, (index + size) / FRAME_RATE, label))
            remaining -= 1
    return [units[number] for number in range(len(shards))]


def annotate_shards(shards: dict[Path, Shard], encoder: nn.Module, device: torch.device) -> None:
    """Write the embeddings and recurring words of `shards`, which are keyed by their index file."""
    teacher_frames = compute_teacher_frames(list(shards.values()), encoder, device)
    frames_by_path = dict(zip(shards, teacher_frames, strict=True))
    for path, frames in frames_by_path.items():
        save_file({"frames": frames.half().cpu()}, path.with_suffix(".safetensors"))
    if paths := [path for path, shard in shards.items() if shard.kind == "speech"]:
        speech = [shards[path] for path in paths]
        words = find_recurring_words(speech, [frames_by_path[path] for path in paths])
        for path, units in zip(paths, words, strict=True):
            index = json.loads(path.read_text("utf-8"))
            path.write_text(
                json.dumps(index | {"units": [asdict(unit) for unit in units]}), "utf-8"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shard_directory", type=Path)
    paths = find_packed_shards(parser.parse_args().shard_directory)
    shards = {
        path: read_packed_shard(path) for path in paths if path.name.startswith(("speech", "word"))
    }
    device = select_device()
    encoder = WhisperModel.from_pretrained("openai/whisper-base").encoder.to(device).eval()
    annotate_shards(shards, encoder, device)


if __name__ == "__main__":
    main()
