"""Reference recordings, and the library that keeps them under names."""
