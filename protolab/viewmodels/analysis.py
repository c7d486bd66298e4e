"""The result types that views display. This imports torch: use it under `TYPE_CHECKING`."""

from protolab.fewshot.diagnosis import SupportSetDiagnostics
from protolab.services.models.selection import AdaptationResult, BackboneComparison
from protolab.services.visualization.analysis import Analysis, ClipPrediction
from protolab.services.visualization.episodes import EpisodeResult
from protolab.services.visualization.explanation import ClassScore, PredictionExplanation

__all__ = [
    "AdaptationResult",
    "Analysis",
    "BackboneComparison",
    "ClassScore",
    "ClipPrediction",
    "EpisodeResult",
    "PredictionExplanation",
    "SupportSetDiagnostics",
]
