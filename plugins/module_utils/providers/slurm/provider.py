"""The head can't count on Slurm's commands, so it releases its allocation by other means than the controller."""

from __future__ import annotations

from ...cluster.provider import Context, Provider


def _provider_for(context: Context) -> Provider:
    if "head_root" in context.settings:
        from .head import HeadProvider

        return HeadProvider(context)
    from .controller import SlurmProvider

    return SlurmProvider(context)


PROVIDER = _provider_for
