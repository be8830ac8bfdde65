"""Limits on input, each well above real use. docs/limits.md lists them."""

FILE_BYTES = 100_000_000
REQUEST_BYTES = 20_000_000
YAML_BYTES = 5_000_000
VALUES = 5_000_000
"""Values in one document, counting a YAML alias each time that it is used."""
DEPTH = 100
TOOLS = 20_000
TOOL_CHARS = 1_000_000
PAGES = 5_000
CASES = 200_000
TEXT_CHARS = 100_000
CALLS_PER_TRIAL = 200
REGEX_CHARS = 2_000
REGEX_SECONDS = 1.0
