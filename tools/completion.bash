# shellcheck shell=bash
# Bash completion for chesspipe. Options and their choices are read from --help, so they never go out of date.
# If this script offers nothing, bash offers file names.

# _chesspipe_words COMMAND NAME PREVIOUS WORD: prints the candidates for WORD in a command line of NAME.
_chesspipe_words() {
    local help value
    help=$("$1" "$2" --help 2>/dev/null) || return
    value=$(awk -v option="$3" '/^  --[^ ]+ [^ ]/ && $1 == option { print $2 }' <<<"$help")
    if [[ -n $value ]]; then
        [[ $value != *\|* ]] || echo "${value//|/ }"
    elif [[ $4 == -* ]]; then
        awk '/^  --/ { print $1 }' <<<"$help"
    elif [[ ! $3 =~ ^[A-Z_]+$ ]]; then
        head -n 1 <<<"$help" | grep -Eo '[A-Z_]+='
    fi
}

_chesspipe() {
    local command=${1/#\~\//$HOME/} word=$2 previous=$3 words
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]} # bash makes three words of --option=value
    if [[ $COMP_CWORD == 1 || ($COMP_CWORD == 2 && $previous == help) ]]; then
        words="$("$command" --list) --help --version --list --configs"
    else
        words=$(_chesspipe_words "$command" "${COMP_WORDS[1]}" "$previous" "$word")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null || true
}

complete -o default -F _chesspipe chesspipe
