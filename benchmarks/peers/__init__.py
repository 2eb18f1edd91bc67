"""Other libraries as contenders. Each is a function of a `Task`, and runs in a child process."""
