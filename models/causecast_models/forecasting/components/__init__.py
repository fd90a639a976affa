"""The forecaster's models that need no torch.

A component is a frozen dataclass whose fields are every constant that its answers depend on. `fit`
returns a copy with the learned fields filled in, and `predict` applies it. A forecaster stores its
components, so editing a default changes only models trained afterwards.
"""
