"""What a host offers so that `verify` can test its rules. This needs numpy."""
