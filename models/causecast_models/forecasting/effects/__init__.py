"""Treatment effects, estimated from the first stage's out-of-fold outputs."""
