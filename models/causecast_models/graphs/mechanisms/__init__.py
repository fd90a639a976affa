"""Each variable's distribution given its parents: the forms it can take, and how it is fitted."""
