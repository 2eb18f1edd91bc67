"""Matrix factorization of explicit ratings."""
