"""Stand-ins for programs of Samsung's ONE, with their arguments, files and printed lines."""
