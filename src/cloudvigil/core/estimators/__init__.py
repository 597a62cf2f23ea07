"""The estimator contract: models, their roles, and the streams that feed them."""
