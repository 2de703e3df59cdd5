"""Jobs on whole documents. The model reads one part at a time; code counts, compares and checks."""
