"""Model files, printed tables, and safe ways to write them."""
