"""The SSA runtime. It imports nothing of the compiler."""
