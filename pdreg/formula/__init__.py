"""From formula text and a source of rows to a design. The only part that imports patsy."""
