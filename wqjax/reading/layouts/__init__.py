"""What each column of a sheet is for, and the readings that its rows hold."""
