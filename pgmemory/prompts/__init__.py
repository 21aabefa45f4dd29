"""Text to and from a model: reading what a request asks for, and quoting memories in a prompt. No I/O."""
