"""What the steps share to run trials: the lock, the drift check, the budget and the plans."""
