"""Statistical infrastructure: model matrices, optimisation, covariance and permutation."""
