"""Projects: their config, their files, and the code made from them."""
