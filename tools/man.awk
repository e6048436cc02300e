# usage: chesspipe [NAME] --help | awk -v page=chesspipe[-NAME] -v source='chesspipe VERSION' -f man.awk
# Converts a help text to a man page. The text has a usage line, a description, options or headed lists, and an example.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "", text)
    return "\\&" text
}

function section(name) {
    if (name != current) printf ".SH \"%s\"\n", current = name
}

# The line without its first `count` words.
function after(count,    text) {
    for (text = $0; count-- > 0;) sub(/^ *[^ ]+ */, "", text)
    return text
}

function item(name, value, text) {
    if (name == "--jobs") sub(/ \(default [0-9]+\)$/, "", text) # this default is the build machine's core count
    printf ".TP\n\\fB%s\\fR%s\n", roff(name), value == "" ? "" : " \\fI" roff(value) "\\fR"
    if (text != "") print roff(text)
}

NR == 1 { usage = after(1); next }
!NF { next }

NR == 3 {
    printf ".TH %s 1 \"\" \"%s\"\n.nh\n.ad l\n", toupper(page), source
    summary = tolower(substr($0, 1, 1)) substr($0, 2)
    sub(/\.( .*)?$/, "", summary)
    section("NAME"); print page " \\- " roff(summary)
    section("SYNOPSIS"); print roff(usage)
    section("DESCRIPTION")
}

/^[A-Za-z][A-Za-z, ]*:$/ { section(toupper(substr($0, 1, length($0) - 1))); next }
/^  --[^ ]+ [^ ]/ { section("OPTIONS"); item($1, $2, after(2)); next }
/^  --/ { section("OPTIONS"); item($1, "", after(1)); next }
/^  [^ ]/ && current != "EXAMPLE" && current != "OPTIONS" { item($1, "", after(1)); next }
{ print roff(substr($0, match($0, /[^ ]/))) }

END {
    section("SEE ALSO")
    if (page != "chesspipe") print ".BR chesspipe (1)."
    else print "Each program and pipeline has a page, such as\n.BR chesspipe\\-split (1)."
    print "The manual is in share/doc/chesspipe, under the prefix where chesspipe is installed."
}
