"""What is kept on disk: run files, the store and the run history."""
