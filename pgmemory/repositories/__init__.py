"""The statements behind the handles, one module for each kind of row."""
