"""One check a module. Each has a `check` function that returns its section of the report."""
