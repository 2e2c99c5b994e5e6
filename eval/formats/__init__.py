"""Readers and writers. Each format has a module; the two ``*_files`` modules choose among them."""
