"""What every statement needs: its scope, the owner rule, shared fragments, and rows to and from values."""
