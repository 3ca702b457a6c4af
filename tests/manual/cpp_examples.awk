# Joins a page's C++ blocks, for cpp_test.cc. The pages leave out their checks, so each result that
# a statement drops goes to MustSucceed.
BEGIN { print "// NOLINTBEGIN" }
/^```$/ { inside = 0 }
inside { print (/^[a-z_]+->/ ? "MustSucceed() << " : "") $0 }
/^```cpp$/ { inside = 1; printf "#line %d \"%s\"\n", FNR + 1, FILENAME }
END { print "// NOLINTEND" }
