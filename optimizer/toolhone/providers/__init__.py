"""Model providers, behind one completion layer for clients, proposers and judges."""
