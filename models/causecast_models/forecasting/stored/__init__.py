"""What only forecasters stored in formats 1 and 2 still need, to keep their answers.

They have no pretrained network. A trend regression, a flat level and stage 2 are weighed by their
recent errors, and the count is a negative binomial. No new model uses anything here.
"""
