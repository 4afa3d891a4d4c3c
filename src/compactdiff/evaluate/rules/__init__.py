"""What the user has had to say again, or lost to a compaction, as lines for a rules file."""
