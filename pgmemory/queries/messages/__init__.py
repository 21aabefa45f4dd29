"""Threads and their messages, and what follows from changing one."""
