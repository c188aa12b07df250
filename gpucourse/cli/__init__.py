"""The `gpucourse` command."""
