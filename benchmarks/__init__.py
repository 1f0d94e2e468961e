"""Speed and memory, beside a peer or the cost of reading the input: ``python -m benchmarks``."""
