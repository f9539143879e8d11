"""The commands and their reports: parse, call the library, print."""
