"""Jobs, the cache, the open data sets, and building the book."""
