"""CONTENT (Xiao 2018) and its five baselines. Importing this package needs PyTorch, from the extra `neural`."""

from admitrisk.models import registry

MODELS = {name: registry.model_class(name) for name in registry.names_reading("sequences")}
