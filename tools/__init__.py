"""Programs for maintainers. None of them is in the wheel."""
