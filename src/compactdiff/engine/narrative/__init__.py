"""The narrative: the part of a handoff that a model writes, and the statements that it finds in force."""
