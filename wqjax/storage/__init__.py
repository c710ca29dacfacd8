"""The model format and its migration, and run folders, written so that a crash loses nothing."""
