"""What randomised trials of two or more arms share: strata, known chances and ratio metrics."""
