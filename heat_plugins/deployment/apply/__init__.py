"""Reading a group's machines, and carrying a plan out on them."""
