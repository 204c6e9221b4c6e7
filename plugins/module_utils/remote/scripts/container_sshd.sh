# shellcheck shell=sh
# Starts a container's sshd, or has the running one read its settings again. Argument: their folder.
export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
sshd=$(command -v sshd) || exit 0
if read -r pid <"$1/pid" && grep -qs -- "$1/sshd_config" "/proc/$pid/cmdline"; then
    kill -HUP "$pid"
    exit
fi 2>/dev/null
(umask 022 && mkdir -p /run/sshd) 2>/dev/null
exec "$sshd" -f "$1/sshd_config" -E "$1/log" </dev/null
