# Skylaunch's sudo for containers. Root needs no rights, so the command just runs, and keeps its variables and its path.
# shellcheck shell=sh

try_the_real_one() {
    for real in /usr/bin/sudo /bin/sudo; do
        [ ! -x "$real" ] || exec "$real" "$@"
    done
}

refuse() {
    echo "sudo: this image has no real sudo, which $1 needs. Install it in setup." >&2
    exit 1
}

# The options that ask nothing of root.
is_plain() {
    for word; do
        case $word in
        --) return 0 ;;
        --preserve-env | --preserve-env=* | --set-home | --non-interactive | --stdin) ;;
        -*[!EHnS]*) return 1 ;;
        -*) ;;
        *) return 0 ;;
        esac
    done
}

if [ "$(id -u)" != 0 ]; then
    try_the_real_one "$@"
    refuse "any user but root"
fi
is_plain "$@" || try_the_real_one "$@"

user=root shell=
while [ $# -gt 0 ]; do
    case $1 in
    --) shift && break ;;
    --user=*) user=${1#*=} ;;
    --user) user=$2 && shift ;;
    --login) shell=-l ;;
    --shell) shell=+v ;;
    --*) is_plain "$1" || refuse "$1" ;;
    -?*)
        letters=${1#-}
        case $letters in
        *u*)
            user=${letters#*u} letters=${letters%%u*}
            [ -n "$user" ] || { user=$2 && shift; }
            ;;
        esac
        case $letters in
        *[!EHnSkKvis]*) refuse "-$letters" ;;
        *i*) shell=-l ;;
        *s*) shell=+v ;;
        esac
        ;;
    *) break ;;
    esac
    shift
done

if [ -n "$shell" ] && [ $# -gt 0 ]; then
    set -- bash "$shell" -c 'exec "$@"' bash "$@"
elif [ -n "$shell" ]; then
    set -- bash "$shell"
fi
[ $# -gt 0 ] || exit 0
[ "$user" != root ] || exec env "$@"
for program in /usr/sbin/runuser /sbin/runuser; do
    [ ! -x "$program" ] || exec "$program" -u "$user" -- env "$@"
done
refuse "-u $user"
