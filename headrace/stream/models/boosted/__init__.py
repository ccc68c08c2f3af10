"""The parts of the `boosting` model."""
