"""Made-up host trees, for the tests and for the sample node of scripts/run."""
