"""Networks of LUTs, whose wiring and tables are learned."""
