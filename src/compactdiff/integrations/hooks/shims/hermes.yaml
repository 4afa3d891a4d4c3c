# Written by `compactdiff hook install`, which replaces any change made here.
name: compactdiff
version: 1.0.0
description: Puts back what a compaction lost.
