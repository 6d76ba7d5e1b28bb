"""The audit of labels that are measurements."""
