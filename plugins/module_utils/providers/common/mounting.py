"""The shell with which a boot script mounts a disk."""

from __future__ import annotations

# Mounts the device $1 at $2, with the options $3, for the user $4. Only a disk that is blank gets formatted.
MOUNT = r"""home=$(getent passwd "$4" | cut -d: -f6)
case $2 in /*) path=$2 ;; "~/"*) path=$home/${2#??} ;; *) path=$home/$2 ;; esac
mountpoint -q "$path" && exit
for pause in 1 2 4 8 16; do [ -e "$1" ] || sleep "$pause"; done
blkid -p "$1" >/dev/null
if [ $? = 2 ] && [ "$3" = rw ]; then mkfs.ext4 -q -m 0 "$1" && fresh=yes; fi
runuser -u "$4" -- mkdir -p "$path" 2>/dev/null || mkdir -p "$path"
mount -o "$3" "$1" "$path" || { [ "$3" = ro ] && mount -o ro,noload "$1" "$path"; } || exit
[ -z "$fresh" ] || chown "$4:" "$path"
if [ -z "$fresh" ] && [ "$3" = rw ] && [ "$(blkid -p -s TYPE -o value "$1")" = ext4 ]; then
    resize2fs "$1" || true # the disk may have grown
fi
"""
