"""Low-rank compression: factors, their entropy coding, and the .svdz container.

docs/format.md specifies what these modules write.
"""

MAGIC = b"\x89SVDZ\r\n\x1a"
