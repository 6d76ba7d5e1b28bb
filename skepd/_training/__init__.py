"""From the verdict to the final model."""
