"""One script per table. Run them from the repository root: python -m benchmarks.tables"""
