"""Models behind one protocol: fit, predict, explain, save, load."""
