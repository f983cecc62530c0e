"""The command line: arguments to settings, then the engine, then a front end."""
