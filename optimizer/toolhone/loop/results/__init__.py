"""What the steps return."""
