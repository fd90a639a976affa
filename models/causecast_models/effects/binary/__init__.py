"""Studies of one binary treatment, adjusted for measured confounders."""
