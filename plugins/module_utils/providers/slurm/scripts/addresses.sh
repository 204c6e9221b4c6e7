# shellcheck shell=sh
# Spells out lists of nodes such as n[1-2], and finds each node's address.
echo
for list; do
    names=$(scontrol show hostnames "$list") || exit
    echo "@list $list $(echo "$names" | tr '\n' ' ')"
done
known=$(IFS=,; sinfo --all --Node --noheader --nodes="$*" --Format='NodeList:|,NodeAddr:') || exit
echo "$known" | sort -u | while IFS='|' read -r node name; do
    echo "@address $node $(getent ahostsv4 "$name" | sed 's/ .*//; q') $name"
done
