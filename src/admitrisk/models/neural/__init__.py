"""CONTENT (Xiao 2018) and its five baselines. Importing this package needs PyTorch, from the extra `neural`."""

from admitrisk.models.neural.model import MODELS, ContentModel

__all__ = ["MODELS", "ContentModel"]
