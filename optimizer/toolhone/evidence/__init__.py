"""What a proposer may see: seen cases only."""
