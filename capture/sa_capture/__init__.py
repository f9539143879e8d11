"""Records labelled frames from a simulator into shards."""
