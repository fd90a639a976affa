"""What a fitted graph gives: probabilities, interventions, counterfactuals and samples."""
