"""Studies of one binary treatment, adjusted for measured confounders."""

from causecast_models.effects.binary.study import BinaryDesign

DESIGN = BinaryDesign
