"""Facts, the assertions that they are computed from, and how far each thread has been learned."""
