"""The HTML report: tables in, one self-contained page out."""
