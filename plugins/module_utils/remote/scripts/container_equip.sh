# shellcheck shell=sh
# Gives a container sudo and an sshd, and tells what it still lacks. Beyond the shell it needs only mkdir, cat and chmod.
# Arguments: a private folder, the address for sshd or nothing, "update" or nothing, and the commands to look for.
# Input lines: ">NAME" begins a file in the folder, and "|TEXT" is a line of it.
folder=$1 address=$2 update=$3
shift 3
export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
begin='# Begin skylaunch containers' end='# End skylaunch containers'
echo

umask 077
mkdir -p "$folder" || exit
while IFS= read -r line; do
    case $line in
    ">"*) file=$folder/${line#?} && : >"$file" || exit ;;
    "|"*) printf '%s\n' "${line#?}" >>"$file" || exit ;;
    esac
done
umask 022

add_sudo() {
    if [ -e "$1" ]; then
        { read -r _ && read -r second; } <"$1"
        case $second in "# Skylaunch's sudo"*) ;; *) return ;; esac
    fi
    mkdir -p "${1%/*}" && { echo '#!/bin/sh' && cat "$folder/sudo"; } >"$1" && chmod 755 "$1"
}

# At the top, where it has precedence, and in place of an earlier one.
add_client_settings() {
    {
        echo "$begin" && cat "$folder/ssh_config" && echo "$end"
        ours=
        [ ! -e "$1" ] || while IFS= read -r line || [ -n "$line" ]; do
            [ "$line" != "$begin" ] || ours=yes
            [ -n "$ours" ] || printf '%s\n' "$line"
            [ "$line" != "$end" ] || ours=
        done <"$1"
    } >"$folder/merged" && mkdir -p "${1%/*}" && cat "$folder/merged" >"$1"
}

# sshd refuses even a key to an account whose password is "!". With "*" it still has no password.
unlock_root() {
    while IFS= read -r line; do
        case $line in root:!*) line="root:*:${line#root:*:}" ;; esac
        printf '%s\n' "$line"
    done </etc/shadow >"$folder/shadow" && cat "$folder/shadow" >/etc/shadow
    : >"$folder/shadow"
}

start_sshd() {
    if [ -n "$is_root" ]; then
        add_client_settings /etc/ssh/ssh_config || return
        ! grep -qs '^root:!' /etc/shadow || unlock_root
    else
        add_client_settings "$HOME/.ssh/config" || return
    fi
    : >"$folder/log"
    sh "$folder/start" "$folder" || return
    for pause in 0.2 1 3; do
        sleep "$pause"
        ssh -n -o BatchMode=yes -o ConnectTimeout=60 "$address" true && return
    done
    return 1
}

is_root=
[ "$(id -u)" != 0 ] || is_root=yes
if [ -n "$is_root" ]; then
    add_sudo /usr/local/bin/sudo
    [ ! -d /.skylaunch ] || add_sudo /.skylaunch/sudo # on a job's path even where /usr/local/bin is not
fi

# Task files install packages without updating first, and images come without lists.
if [ -n "$update" ] && [ -n "$is_root" ] && command -v apt-get >/dev/null; then
    for list in /var/lib/apt/lists/*_Packages*; do
        [ -e "$list" ] || (
            read -r proxy <"$folder/proxy"
            [ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy"
            timeout 300 apt-get update -o Acquire::Retries=0 -o Acquire::http::Timeout=10 -o Acquire::Languages=none
        ) >/dev/null 2>&1
    done
fi
: >"$folder/proxy"

for name; do
    command -v "$name" >/dev/null || echo "@lacks $name"
done
if [ -n "$address" ] && command -v sshd >/dev/null && command -v ssh >/dev/null; then
    if ! start_sshd >"$folder/said" 2>&1; then
        echo "@lacks sshd"
        cat "$folder/log" "$folder/said" 2>/dev/null | while IFS= read -r line; do printf '@said %s\n' "$line"; done
    fi
fi
echo @end
