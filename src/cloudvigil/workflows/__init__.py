"""What the commands do, from the files to the report, callable from Python."""
