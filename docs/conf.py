"""Sphinx settings: ``sphinx-build docs build/html``."""

project = "msped"
extensions = ["sphinx.ext.autodoc"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
