"""The neural networks of both stages, and their training."""
