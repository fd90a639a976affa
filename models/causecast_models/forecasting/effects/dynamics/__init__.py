"""Robins's g-formula: a model of every type's next period, simulated forward under a plan."""
