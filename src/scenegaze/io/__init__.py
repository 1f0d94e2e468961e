"""Reading and writing files: study files, tables, tracker exports and maps."""
