"""The error for an invalid choice of model, method, device or evaluation protocol."""

from protolab.common.errors import ModelError, UsageError


class ModelUsageError(ModelError, UsageError):
    """An argument names an unavailable model, method or device, or an infeasible episode."""
