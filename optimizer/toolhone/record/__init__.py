"""The stored formats, and the only code that writes them."""
