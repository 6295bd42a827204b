"""Work that runs on a schedule. Any of it may be repeated, overlapped or killed."""
