"""What `bench` measures: whole utterances, ours beside upstream's."""
