"""The command line. Each command has a module, which imports what it needs only when it runs."""
