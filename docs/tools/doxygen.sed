# Prepares a header for Doxygen, so that the headers themselves need no markup.

# The comment at the top describes the file.
1s,^// ,/// @file\n/// ,
1s,^/\* ,/** @file\n,
# Every other comment on a line of its own describes what follows it.
/NOLINT/d
s,^( *)//( |$),\1///\2,
s,^( *)/\* ,\1/** ,
# Doxygen misreads the separators in 1'000'000.
s/([0-9])'([0-9])/\1\2/g
