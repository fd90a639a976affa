"""A trained forecaster's answers, from the log as it stands now."""
