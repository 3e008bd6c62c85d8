"""The measurements of bench_parts.py. Each gives its figures round after round, for as long as it is asked."""
