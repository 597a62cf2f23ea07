"""From the rows of each step to scores and incidents."""
