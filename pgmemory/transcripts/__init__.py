"""Comparing a conversation, as its client has it now, with the thread that holds it. There is no SQL here."""
