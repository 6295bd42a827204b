"""One module for each command, which holds a click command of the module's name."""
