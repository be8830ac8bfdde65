"""From stored runs to a recommendation. Pure functions throughout."""
