"""One module for each kind of content: how `filter` shortens it, and how `peek` reads a part of it."""
