"""nvidia-smi, amd-smi and rocm-smi as scripts, which print what a test tells them to."""

import shlex

# The fields and options are those of `nvidia-smi --help-query-gpu`, and it refuses others as the real one does.
_NVIDIA_SMI = """#!/bin/sh
rows={rows}
case $1 in
--query-gpu=name*) sed 's/.*, //' "$rows"; exit ;;
--query-gpu=index,uuid,utilization.gpu,utilization.memory,memory.used,memory.total,name) ;;
*) echo "Field is not a valid field to query."; exit 2 ;;
esac
[ "$2" = --format=csv,noheader,nounits ] || exit 2
while cat "$rows" && ! grep -q -e Failed -e 'No devices' "$rows"; do
    case $3 in --loop-ms=*) sleep 0.05 ;; *) exit ;; esac
done
exit 9
"""
NO_DRIVER = "Failed to initialize NVML: Driver/library version mismatch\n"


def nvidia_row(index, percent=0, traffic=0, used=527, name="NVIDIA H100 80GB HBM3"):
    return f"{index}, GPU-{index:08x}-0000-4000-8000-000000000000, {percent}, {traffic}, {used}, 81559, {name}\n"


def write_tool(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)


class NvidiaSmi:
    def __init__(self, folder, count=1):
        self.folder, self._rows = folder, folder / "rows"
        write_tool(folder, "nvidia-smi", _NVIDIA_SMI.format(rows=shlex.quote(str(self._rows))))
        self.show(*map(nvidia_row, range(count)))

    def show(self, *rows):
        draft = self.folder / "draft"
        draft.write_text("".join(rows))
        draft.rename(self._rows)
