"""What each preset costs in words and in likeness: the work behind `echo-cpu evaluate`."""
