"""Files in which an edit would be lost, or would do damage that no render shows."""

import re

_SOPS = re.compile(r"""\bmac["']?: *["']?ENC\[""")
_OPENING_COMMENTS = re.compile(r"\ufeff?(?:(?:#|---).*\n|\r?\n)*")


def protection_of(text: str) -> str:
    """Follows the file's name in a sentence. Empty for an ordinary file."""
    if "sops" in text and _SOPS.search(text):
        return "is encrypted with SOPS, whose checksum an edit would break"
    opening = _OPENING_COMMENTS.match(text[:4096])
    comments = opening[0].lower() if opening else ""
    if "generated" in comments and re.search(r"(do not|don't) (edit|modify|change)", comments):
        return "says that it is generated, so an edit would be overwritten"
    return ""
