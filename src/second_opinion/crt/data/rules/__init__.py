"""The language rules behind ``extract_findings``. Start with ``language``."""
