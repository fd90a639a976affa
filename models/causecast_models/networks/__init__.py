"""Neural predictors that obey a causal graph, and the causal direction between two blocks."""
