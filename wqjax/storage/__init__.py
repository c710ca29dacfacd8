"""Files and run folders, written so that a crash loses nothing."""
