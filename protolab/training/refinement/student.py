"""The trunk in training, its auxiliary heads, and the losses on them."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from protolab.backbones.network import EMBEDDING_SIZE, POOLED_FEATURE_COUNT, SoundNet, Trunk
from protolab.training.refinement.sampling import WaveformEpisode

SHOT_COUNT = 3  # Clean windows of each class in an episode
SENTENCE_SIZE = 384
_HEAD_RMS = 0.03
_KERNEL_RMS = 0.04  # With batch normalisation, this sets the effective learning rate.
_EPISODIC_SCALE = 14.0
_INSTANCE_SCALE = 12.0
_LOSS_WEIGHTS = {
    "episodic": 1.0,
    "instance": 0.4,
    "consistency": 1.0,
    "reference": 6.0,
    "teacher": 8.0,
    "text": 2.0,
}


class Student(nn.Module):
    """`progress` is the completed fraction of the schedule, saved with each checkpoint."""

    progress: Tensor

    @torch.no_grad()
    def __init__(
        self, initial: SoundNet, calibration_power: Tensor, teacher_size: int | None
    ) -> None:
        super().__init__()
        self.trunk = copy.deepcopy(initial.trunk).requires_grad_(True)
        _restore_batch_norm(self.trunk, calibration_power)
        self.norm = nn.BatchNorm1d(POOLED_FEATURE_COUNT, affine=False, eps=1e-3)
        variance, mean = torch.var_mean(initial.trunk(calibration_power), 0)
        self.norm.running_var, self.norm.running_mean = variance, mean
        heads = {
            name: nn.Linear(POOLED_FEATURE_COUNT, EMBEDDING_SIZE)
            for name in ("episodic", "instance", "reference")
        }
        # These heads start as the initial embedding, so that a short run loses nothing.
        weight = initial.head.weight.T * (variance + self.norm.eps).sqrt()
        scale = _HEAD_RMS / weight.square().mean().sqrt()
        for head in heads.values():
            head.weight.copy_(weight * scale)
            head.bias.copy_((mean - initial.head.mean) @ initial.head.weight * scale)
        heads["text"] = nn.Linear(POOLED_FEATURE_COUNT, SENTENCE_SIZE)
        if teacher_size:
            heads["teacher"] = nn.Linear(POOLED_FEATURE_COUNT, teacher_size)
        self.heads = nn.ModuleDict(heads)
        self.register_buffer("progress", torch.zeros((), dtype=torch.float32))

    def forward(self, power: Tensor) -> dict[str, Tensor]:
        """Return each head's unit vectors, and the standardised features as "features"."""
        features = self.norm(self.trunk(power)).float()
        inputs = functional.dropout(features, 0.1, self.training)
        outputs = {name: functional.normalize(h(inputs).float()) for name, h in self.heads.items()}
        return outputs | {"features": features}

    def get_projections(self) -> dict[str, Tensor]:
        """Return each head as a matrix [features, size] on the trunk's centred features."""
        assert self.norm.running_var is not None
        gains = (self.norm.running_var + self.norm.eps).rsqrt()
        return {
            name: (h.get_parameter("weight").detach() * gains).T for name, h in self.heads.items()
        }


def compute_losses(
    outputs: dict[str, Tensor], episode: WaveformEpisode, targets: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Return the weighted losses.

    `outputs` holds the mild view of every window, then the severe view. `targets` holds a
    regression target per window for some heads; the norm of a target is its weight.
    """
    views = {name: value.unflatten(0, (2, -1)) for name, value in outputs.items()}
    losses = {
        name: (target.norm(dim=1) - (views[name] * target).sum(2)).mean()
        for name, target in targets.items()
    }
    losses["episodic"] = _compute_one_shot_loss(views["episodic"], episode.identities)
    mild, severe = views["instance"]
    losses["instance"] = _compute_matching_loss(_INSTANCE_SCALE * severe @ mild.T, episode.clips)
    losses["consistency"] = functional.mse_loss(*views["features"])
    return {name: _LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}


def _compute_one_shot_loss(views: Tensor, identities: Tensor) -> Tensor:
    """Each mild view in turn is the prototype for both views of its class's other windows."""
    by_shot = views.unflatten(1, (-1, SHOT_COUNT)).transpose(1, 2)  # [2, shots, ways, d]
    queries = torch.cat([by_shot.roll(offset, 1) for offset in range(1, SHOT_COUNT)])
    return _compute_matching_loss(_EPISODIC_SCALE * queries @ by_shot[0].mT, identities)


def _compute_matching_loss(logits: Tensor, identities: Tensor) -> Tensor:
    """Cross-entropy of the diagonal of `logits` [..., n, n]; equal identities are no negatives."""
    is_duplicate = (identities[:, None] == identities).fill_diagonal_(False)
    log_probabilities = logits.masked_fill(is_duplicate, -1e4).log_softmax(-1)
    return -log_probabilities.diagonal(dim1=-2, dim2=-1).mean()


@torch.no_grad()
def _restore_batch_norm(trunk: Trunk, power: Tensor) -> None:
    """Invert `fold_batch_norm`, with the statistics of the activations on `power`."""
    outputs: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record_moments(module: nn.Module, _: object, output: Tensor) -> None:
        outputs[module] = torch.var_mean(output, (0, 2, 3), correction=0)

    hooks = [block.conv.register_forward_hook(record_moments) for block in trunk.list_blocks()]
    trunk(power)
    for hook in hooks:
        hook.remove()
    for block in trunk.list_blocks():
        assert block.conv.bias is not None
        variance, mean = outputs[block.conv]
        gains = _KERNEL_RMS / block.conv.weight.square().mean((1, 2, 3)).sqrt().clamp(min=1e-4)
        block.conv.weight *= gains[:, None, None, None]
        block.conv.bias *= gains
        block.norm = norm = nn.BatchNorm2d(len(gains), device=power.device)
        norm.running_mean, norm.running_var = mean * gains, variance * gains.square()
        norm.weight.copy_((norm.running_var + norm.eps).sqrt() / gains)
        norm.bias.copy_(mean)
