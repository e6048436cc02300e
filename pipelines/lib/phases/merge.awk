# usage: awk -v programs="NAME..." -f merge.awk PROFILE...
# Those programs' settings as one profile, sorted and without comments. The last file to set a key has its way.
BEGIN { RS = "[\r\n]" }
FNR == 1 { file++; sub(/^\357\273\277/, "") }
{ sub(/[ \t];.*/, ""); gsub(/^[ \t]+|[ \t]+$/, "") }
/^([;#]|$)/ { next }
/^\[/ { section = tolower(substr($0, 2, index($0, "]") - 2)); next }
match($0, /[ \t]*[=:][ \t]*/) {
    key = tolower(substr($0, 1, RSTART - 1))
    if (!((section, key) in set_by)) {
        for (i = ++count[section]; i > 1 && keys[section, i - 1] > key; i--)
            keys[section, i] = keys[section, i - 1]
        keys[section, i] = key
    }
    if (set_by[section, key] != file)
        lines[section, key] = ""
    set_by[section, key] = file
    lines[section, key] = lines[section, key] key " = " substr($0, RSTART + RLENGTH) "\n"
}
END {
    for (p = 1; p <= split(programs, names); p++) {
        print "[" names[p] "]"
        for (i = 1; i <= count[names[p]]; i++)
            printf "%s", lines[names[p], keys[names[p], i]]
    }
}
