"""Students made of LUTs: votes for a class, and sums of tables for values."""
