"""The one scheduler: which trial goes next, when to wait, and when to give up."""
