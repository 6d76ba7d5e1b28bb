"""From the rows to held-out predictions: the plan, the lengths, the workers and the cache."""
