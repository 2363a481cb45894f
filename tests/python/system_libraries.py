"""The libraries that a wheel may take from the system."""

import re

SYSTEM_LIBRARY = re.compile(r"ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so.*")
