"""The product's verbs, each joining the layers below."""
