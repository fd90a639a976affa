"""Effects that vary with the covariates, as a model that answers for new rows."""
