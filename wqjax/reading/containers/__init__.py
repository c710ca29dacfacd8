"""From files, archives, workbooks and DataFrames to sheets of cells."""
