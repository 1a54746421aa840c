"""The plain tables, deliveries and the as-of gate."""
