"""What search reads besides the text: vectors, word statistics and a namespace's language."""
