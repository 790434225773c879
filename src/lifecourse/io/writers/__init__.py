"""One writer for each output format of `write_table`."""
