"""English and Chinese words, with no knowledge of agents."""
